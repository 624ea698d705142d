# Real, but Traefik 3.7.1 under a later tag. lab/catalog.ts adds the program.
names: [docker.io/library/traefik:v3.7.11]
layers: [busybox]
config: { Entrypoint: [/usr/local/bin/traefik] }

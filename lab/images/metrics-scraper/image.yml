# Stand-in: see root/metrics-sidecar.
names: [docker.io/kubernetesui/metrics-scraper:v1.0.8]
layers: [busybox]
config: { Entrypoint: [/metrics-sidecar], ExposedPorts: { 8000/tcp: {} } }

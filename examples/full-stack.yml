# Three hosts with a Kubernetes cluster, the Dashboard, MetalLB, all four DataStax Enterprise workloads with Studio,
# and Db2. Put your own addresses here; the pool must be free addresses on the nodes' network.
name: full-stack
ssh: { user: centos }

hosts:
  k8s-master: { address: 192.0.2.10, roles: [control-plane] }
  k8s-node1: { address: 192.0.2.11, roles: [worker] }
  k8s-node2: { address: 192.0.2.12, roles: [worker, db2] }

kubernetes:
  podCidr: 10.244.0.0/16

addons:
  dashboard: { nodePort: 31000 }
  metallb: { addresses: [192.0.2.15-192.0.2.19] }
  dse:
    acceptLicense: true # DataStax's free licence excludes production use
    heap: 1g # each of the eight replicas takes 3g of memory, so 12g on each worker
    search: { address: 192.0.2.16 }
    graph: { address: 192.0.2.17 }
    database: { address: 192.0.2.18 }
    analytics: { address: 192.0.2.19 }
    studio: { address: 192.0.2.15, nodePort: 30455 }

db2:
  acceptLicense: true
  password: { env: DB2_PASSWORD }
  database: sample
  # For Express-C in place of IBM's Community image, give the tarball that you downloaded from IBM:
  # installer: downloads/v11.1_linuxx64_expc.tar.gz
  hpu:
    destinations:
      - { type: MongoDB, alias: orders, url: 'mongo.example:27017', dbname: shop, collectionname: orders }
      - { type: HDFS, hdfspath: /unloads }

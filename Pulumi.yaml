name: site
description: Highly available k3s clusters with Cilium, on libvirt or Proxmox
runtime:
  name: go
  options:
    # Keeping the program saves linking it at every run.
    buildTarget: bin/site
plugins:
  providers:
    # Pulumi runs the binary that `make build` leaves in this folder, or else builds it from source.
    - name: k3svm
      path: ./cmd/pulumi-resource-k3svm

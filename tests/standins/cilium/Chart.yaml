apiVersion: v2
name: cilium
version: 1.20.0
appVersion: 1.20.0
kubeVersion: ">= 1.21.0-0"
description: The test lab's stand-in for Cilium. Its pods run only on the k3s stand-in.

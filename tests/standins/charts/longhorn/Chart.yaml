apiVersion: v2
name: longhorn
version: 1.12.1
kubeVersion: ">= 1.25.0-0"
description: The test lab's stand-in for Longhorn. Its pods run only on the k3s stand-in.

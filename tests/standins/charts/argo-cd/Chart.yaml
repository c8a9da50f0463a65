apiVersion: v2
name: argo-cd
version: 10.1.1
kubeVersion: ">= 1.25.0-0"
description: The test lab's stand-in for Argo CD. Its pods only idle.

apiVersion: v2
name: flux2
version: 2.18.3
description: The test lab's stand-in for Flux. Its pods only idle.

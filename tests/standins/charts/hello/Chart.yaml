apiVersion: v2
name: hello
version: 1.0.0
description: A chart of a user's own, for the test lab.

module github.com/k3svm/k3svm/tests/tools/gateway-api

go 1.26.8

require sigs.k8s.io/gateway-api v1.6.1

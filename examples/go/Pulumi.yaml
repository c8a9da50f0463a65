name: shop
runtime: go
plugins:
  providers:
    # go build -o plugin/ github.com/k3svm/k3svm/cmd/pulumi-resource-k3svm
    - name: k3svm
      path: ./plugin

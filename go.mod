module github.com/k3svm/k3svm

go 1.26.8

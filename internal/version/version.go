// Package version holds the release of k3svm.
package version

// Version is the provider's and the CLI's. Pulumi wants it in semantic form. scripts/dist.sh links in that of a release.
var Version = "0.1.0"

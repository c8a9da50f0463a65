package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

// revisions returns none, and no client, for a cluster that is down. The Node resources deal with that.
func revisions(ctx context.Context, access resources.Access, status string, of ...plan.Release) (*kube.Client, []kube.Revision, error) {
	api, err := (&lifecycle.Cluster{Access: access}).API(ctx)
	if err != nil {
		return nil, nil, nil //nolint:nilerr // See above.
	}
	refs := make([]plan.ReleaseRef, len(of))
	for i, release := range of {
		refs[i] = release.ReleaseRef
	}
	found, err := api.Revisions(ctx, status, refs...)
	return api, found, err
}

// failReleases clears the way for Helm, which installs over or upgrades a release in these states only once it has failed.
func failReleases(ctx context.Context, access resources.Access, status string, of ...plan.Release) error {
	api, found, err := revisions(ctx, access, status, of...)
	for _, revision := range found {
		progress.Note(ctx, "the Helm release %s is marked as failed, so that Helm takes it up again", revision.Of().Name)
		err = errors.Join(err, api.MarkFailed(ctx, revision))
	}
	return err
}

// keptReleases lists those that are the stack's both before and after the edit.
func keptReleases(c controlPlaneChange) []plan.Release {
	return slices.DeleteFunc(slices.Clone(c.New.Releases), func(release plan.Release) bool {
		_, existed := plan.FindRelease(c.Args.Releases, release.ReleaseRef)
		return !existed
	})
}

// takenBack lists Cilium's release if the edit ends its hand-over.
func takenBack(c controlPlaneChange) []plan.Release {
	_, was := plan.FindRelease(c.Args.Releases, plan.CiliumRelease)
	if cilium, is := plan.FindRelease(c.New.Releases, plan.CiliumRelease); is && !was {
		return []plan.Release{cilium}
	}
	return nil
}

// checkReleases compares versions with what runs, since going back after an upgrade that failed is no downgrade.
// It also refuses a new release whose name is another's.
func checkReleases(ctx context.Context, c controlPlaneChange) (problems spec.Problems, _ error) {
	for _, release := range c.New.Releases {
		old, existed := plan.FindRelease(c.Args.Releases, release.ReleaseRef)
		if existed && (old.ChartVersion == release.ChartVersion || !release.IsStepwise()) {
			continue
		}
		api, deployed, err := revisions(ctx, c.Args.Access, kube.Deployed, release)
		var running []plan.Version
		switch {
		case err != nil:
			return nil, err
		case api == nil && existed:
			running = append(running, old.Version())
		case len(deployed) == 0:
		case !existed && release.ReleaseRef != plan.CiliumRelease:
			problems.Add(release.Path, fmt.Sprintf("the cluster has a release %s in %s, which this stack didn't make.", release.Name, release.Namespace), "Keep one of the two.")
		default:
			version, err := deployed[0].Version()
			if err != nil {
				return nil, err
			}
			running = append(running, version)
		}
		problems = append(problems, plan.CheckUpgrade(release.Path.Key("version"), running, release.Version())...)
	}
	return problems, nil
}

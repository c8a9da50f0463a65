package server

// The Kubernetes parts are of one version, whichever k3s release the stand-in plays. An upgrade is
// judged by what /version and the Nodes say, so both are made to name the release.

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/agent"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/kube"
)

const versionHookPath = "/v1-k3s/kubelet-version"

// Each API server calls its own supervisor, so the hook is up whenever it is needed.
const versionHook = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: k3s-stand-in}
webhooks:
- name: kubelet-version.stand-in.k3s.io
  admissionReviewVersions: [v1]
  sideEffects: None
  timeoutSeconds: 30
  clientConfig: {url: "https://%s", caBundle: %s}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [nodes, nodes/status]}
`

func (s *server) registerVersionHook() error {
	manifest := fmt.Appendf(nil, versionHook, config.SupervisorAddress+versionHookPath, base64.StdEncoding.EncodeToString(s.serverCA.Bundle))
	return s.await("to register the version hook", func(ctx context.Context) error {
		return s.api.Apply(ctx, "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/k3s-stand-in", manifest)
	})
}

func serveVersionHook(w http.ResponseWriter, r *http.Request) {
	var review struct {
		Request struct {
			UID    string    `json:"uid"`
			Object kube.Node `json:"object"`
		} `json:"request"`
	}
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		sendError(w, http.StatusBadRequest, err)
		return
	}
	type verdict struct {
		UID       string `json:"uid"`
		Allowed   bool   `json:"allowed"`
		PatchType string `json:"patchType,omitempty"`
		Patch     []byte `json:"patch,omitempty"`
	}
	response := verdict{UID: review.Request.UID, Allowed: true}
	if _, release, found := strings.Cut(review.Request.Object.Status.NodeInfo.KubeletVersion, agent.ReleaseMark); found {
		response.PatchType = "JSONPatch"
		response.Patch = fmt.Appendf(nil, `[{"op":"replace","path":"/status/nodeInfo/kubeletVersion","value":%q}]`, release)
	}
	sendJSON(w, http.StatusOK, struct {
		APIVersion string  `json:"apiVersion"`
		Kind       string  `json:"kind"`
		Response   verdict `json:"response"`
	}{"admission.k8s.io/v1", "AdmissionReview", response})
}

func (s *server) rewriteVersion(response *http.Response) error {
	if strings.TrimSuffix(response.Request.URL.Path, "/") != "/version" || response.StatusCode != http.StatusOK {
		return nil
	}
	var info map[string]string
	if err := errors.Join(json.NewDecoder(response.Body).Decode(&info), response.Body.Close()); err != nil {
		return err
	}
	_, minorOn, _ := strings.Cut(s.Version, ".")
	info["gitVersion"] = s.Version
	info["minor"], _, _ = strings.Cut(minorOn, ".")
	body, err := json.Marshal(info)
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	response.Header.Set("Content-Length", strconv.Itoa(len(body)))
	return err
}

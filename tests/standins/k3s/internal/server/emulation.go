package server

import "strings"

// What the control plane leaves out on an emulated CPU. The README lists it.

var emulatedAPIServerArgs = []string{
	"--etcd-healthcheck-timeout=10s", "--etcd-readycheck-timeout=10s", "--request-timeout=3m",
	"--watch-cache=false", "--enable-priority-and-fairness=false",
	"--etcd-count-metric-poll-period=0", "--etcd-db-metric-poll-interval=0",
	"--feature-gates=APIResponseCompression=false,SizeBasedListCostEstimate=false,APIServerIdentity=false,DynamicResourceAllocation=false",
	"--runtime-config=autoscaling/v1=false,autoscaling/v2=false,flowcontrol.apiserver.k8s.io/v1=false,resource.k8s.io/v1=false",
	"--disable-admission-plugins=MutatingAdmissionPolicy,ResourceQuota,LimitRanger",
}

// The garbage collector and the quota controller would make every API server compile every CRD's rules.
var emulatedControllerArgs = []string{
	"--feature-gates=DynamicResourceAllocation=false",
	"--controllers=" + strings.Join([]string{
		"daemonset-controller", "deployment-controller", "replicaset-controller", "statefulset-controller",
		"job-controller", "disruption-controller", "pod-garbage-collector-controller",
		"node-ipam-controller", "node-lifecycle-controller", "taint-eviction-controller",
		"namespace-controller", "serviceaccount-controller", "root-ca-certificate-publisher-controller",
		"clusterrole-aggregation-controller",
	}, ","),
}

var emulatedSchedulerArgs = []string{"--feature-gates=DynamicResourceAllocation=false"}

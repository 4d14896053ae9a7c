package harness

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"strings"
	"text/template"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// NodeName is the name of the cluster's one node.
const NodeName = "node-0"

// SimulatedLog is the one line that every simulated container has logged.
const SimulatedLog = "this container is simulated"

var (
	//go:embed kwok/stages.yaml.tmpl
	stages string
	//go:embed kwok/next-stage.jq
	nextStage string
	//go:embed kwok/pod-status.yaml.tmpl
	podStatus string
)

func (p *controlPlane) startSimulatedNode(ctx context.Context, c *Cluster) error {
	config, err := kwokConfiguration()
	if err != nil {
		return err
	}
	err = p.writeFiles(map[string]string{
		"kwok.yaml":     config,
		"container.log": "2026-01-01T00:00:00Z stdout F " + SimulatedLog + "\n",
	})
	if err != nil {
		return err
	}
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, simulatedNode(p.nodePort), metav1.CreateOptions{}); err != nil {
		return err
	}
	err = p.run(kwok, "--kubeconfig="+adminKubeconfig, "--config=kwok.yaml", "--manage-all-nodes", "--v=WARN",
		"--node-lease-duration-seconds=0", "--cidr=10.244.0.0/16", "--node-ip="+loopback,
		"--server-address="+address(p.nodePort), "--tls-cert-file="+certFile, "--tls-private-key-file="+keyFile)
	if err != nil {
		return err
	}
	return p.group.await(ctx, kwok, c.nodeReady)
}

// kwokConfiguration fills in the parts that the stages share. KWOK's own
// templates use braces, so ours use brackets.
func kwokConfiguration() (string, error) {
	tmpl, err := template.New("stages").Delims("[[", "]]").Funcs(template.FuncMap{
		"nextStage": func() string { return strconv.Quote(nextStage) },
		"podStatus": func(step string) string { return strconv.Quote(`{{ $step := "` + step + `" }}` + podStatus) },
	}).Parse(stages)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = tmpl.Execute(&out, nil)
	return out.String(), err
}

func simulatedNode(port int) *corev1.Node {
	room := corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("4000"),
		corev1.ResourceMemory:           resource.MustParse("16Ti"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Pi"),
		corev1.ResourcePods:             resource.MustParse("50000"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: NodeName, Labels: map[string]string{
			corev1.LabelHostname: NodeName, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		}},
		Status: corev1.NodeStatus{
			Capacity: room, Allocatable: room,
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: loopback}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: int32(port)}},
		},
	}
}

func (c *Cluster) nodeReady(ctx context.Context) error {
	node, err := c.Client.CoreV1().Nodes().Get(ctx, NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, condition := range node.Status.Conditions {
		if condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionTrue {
			return nil
		}
	}
	return errors.New("the node has not reported Ready")
}

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"berth.dev/berth/e2e/rig"
)

func webService(selector, ports string) string {
	return fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {%s}, ports: [%s]}}\n", selector, ports)
}

// webWithPort is a Deployment whose pods have the labels app=web and tier=front, and one named port.
func webWithPort(name string) string {
	return strings.NewReplacer("name: app,", "name: app, ports: [{name: "+name+", containerPort: 80}],", "{labels: {app: web}}", "{labels: {app: web, tier: front}}").
		Replace(probedWorkload("Deployment", "web", "app", "", ""))
}

func TestServiceThatSelectsNoPodIsUnverified(t *testing.T) {
	e := setup(t)
	input := webWithPort("http") + webService("app: wbe", "{port: 80}")
	const want = "unverified NoMatchingPods: no pod matches its selector app=wbe; the nearest is Deployment/web with app=web"
	wantVerdict(t, applyAndReport(e, 0, input), "Service/web", want)
	wantVerdict(t, statusReport(e, 0), "Service/web", want)
	applyAndReport(e, 3, input, "--strict")

	e.Apply("operator", barePod("wbe", "app", "Always"))
	wantVerdict(t, applyAndReport(e, 0, input, "--strict"), "Service/web", "ready")
}

func TestServiceThatAChangeDisconnectsFails(t *testing.T) {
	sound := webWithPort("http") + webService("app: web, tier: front", "{port: 80}")
	for name, broken := range map[string]string{
		"selector":   webWithPort("http") + webService("app: wbe", "{port: 80}"),
		"pod labels": strings.Replace(sound, "{labels: {app: web, tier: front}}", "{labels: {app: web, tier: frontend}}", 1),
	} {
		t.Run(name, func(t *testing.T) {
			e := setup(t)
			applyAndReport(e, 0, sound)
			wantVerdict(t, applyAndReport(e, 3, broken, "--grace=1s"), "Service/web", "failed ServiceDisconnected: .*nearest is Deployment/web.*\nDeployment/web: still runs")
			wantVerdict(t, applyAndReport(e, 0, sound), "Service/web", "ready")
		})
	}
}

func TestServiceWaitsForALabelThatIsSetAtRunTime(t *testing.T) {
	e := setup(t)
	applyAndReport(e, 0, webWithPort("http")+webService("app: web", "{port: 80}"))
	run := startApply(e, webWithPort("http")+webService("app: web, role: leader", "{port: 80}"))
	run.AwaitOutput("Service/web configured, pending.*role=leader")
	e.Patch("elector", e.AwaitPod("app=web"), "{metadata: {labels: {role: leader}}}")
	wantVerdict(t, run.Wait().Exits(0).Report(), "Service/web", "ready")
}

func TestNamedTargetPortMustExist(t *testing.T) {
	const http, metrics = "{name: http, port: 80, targetPort: http}", "{name: metrics, port: 90, targetPort: metrics}"
	const failed = `failed TargetPortNotFound: .*no selected pod has a TCP port named "http" \(there are: web\)`
	t.Run("none resolves", func(t *testing.T) {
		e := setup(t)
		wantVerdict(t, applyAndReport(e, 3, webWithPort("web")+webService("app: web", http), "--grace=1s"), "Service/web", failed)
		wantVerdict(t, statusReport(e, 3, "--grace=0s"), "Service/web", failed)
	})
	t.Run("only the old pods have it", func(t *testing.T) {
		e := setup(t)
		applyAndReport(e, 0, webWithPort("http")+webService("app: web", http))
		wantVerdict(t, applyAndReport(e, 3, webWithPort("web")+webService("app: web", http), "--grace=1s"), "Service/web", failed)
	})
	t.Run("some resolve", func(t *testing.T) {
		e := setup(t)
		result := startApply(e, webWithPort("http")+webService("app: web", http+","+metrics), "--strict").Wait().Exits(0).Says(`port named \\"metrics`)
		wantVerdict(t, result.Report(), "Service/web", "ready")
	})
	t.Run("its workload is in a later wave", func(t *testing.T) {
		late := strings.Replace(webWithPort("web"), "metadata: {name: web}", `metadata: {name: web, annotations: {berth.dev/wave: "1"}}`, 1)
		wantVerdict(t, applyAndReport(setup(t), 3, late+webService("app: web", http), "--grace=1s"), "Service/web", failed)
	})
}

func TestRouteToAMissingPortDoesNotPass(t *testing.T) {
	ingress := func(port string) string {
		return "---\n{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, spec: {rules: [{http: {paths: [" +
			"{path: /, pathType: Prefix, backend: {service: {name: web, port: {" + port + "}}}}]}}]}}\n"
	}
	app := webWithPort("http") + webService("app: web", "{name: http, port: 80}")
	t.Run("Ingress", func(t *testing.T) {
		e := setup(t)
		const failed = `failed ServicePortNotFound: .*Service/web: has no port 8080 \(there are: http 80\)`
		wantVerdict(t, applyAndReport(e, 3, app+ingress("number: 8080")), "Ingress/web", failed)
		wantVerdict(t, statusReport(e, 3), "Ingress/web", failed)
		for _, port := range []string{"number: 80", "name: http", "name: use-annotation"} {
			applyAndReport(e, 0, app+ingress(port), "--grace=0s")
		}
	})
	t.Run("Service of another instance", func(t *testing.T) {
		e := setup(t)
		e.Apply("test", app)
		wantVerdict(t, applyAndReport(e, 3, ingress("name: htpp"), "--grace=0s"), "Ingress/web", `failed ServicePortNotFound: .*has no port "htpp"`)
	})
	t.Run("Gateway API", func(t *testing.T) {
		e := setup(t)
		installKind(e, "gateway.networking.k8s.io", "GRPCRoute", true)
		const route = "---\n{apiVersion: gateway.networking.k8s.io/v1, kind: GRPCRoute, metadata: {name: web}, spec: {rules: [{backendRefs: [{name: web, port: 81}]}]}}"
		wantVerdict(t, applyAndReport(e, 3, app+route), "GRPCRoute/web", "failed ServicePortNotFound: .*has no port 81")
	})
}

// Public charts have all of these.
func TestOddButSoundServicesPassForOneMoreRequest(t *testing.T) {
	e := setup(t)
	manifests := []string{webWithPort("http"), probedWorkload("StatefulSet", "db", "app", "", "")}
	for name, spec := range map[string]string{
		"optional": "selector: {app: absent}, ports: [{port: 80}]",
		"leader":   "selector: {app: web, role: leader}, ports: [{port: 80}]",
		"partial":  "selector: {app: web}, ports: [{name: a, port: 80, targetPort: http}, {name: b, port: 90, targetPort: metrics}]",
		"headless": "selector: {app: db}, clusterIP: None, ports: [{port: 80, targetPort: gossip}]",
		"first":    "selector: {statefulset.kubernetes.io/pod-name: db-0}, ports: [{port: 80}]",
		"manual":   "ports: [{port: 80, targetPort: http}]",
		"external": "type: ExternalName, externalName: db.example.com, selector: {app: absent}",
	} {
		manifests = append(manifests, fmt.Sprintf("---\n{apiVersion: v1, kind: Service, metadata: {name: %s}, spec: {%s}}\n", name, spec))
	}
	for range 2 {
		e.Requests()
		report := applyAndReport(e, 0, strings.Join(manifests, ""))
		for _, name := range []string{"partial", "first", "manual", "external"} {
			wantVerdict(t, report, "Service/"+name, "ready")
		}
	}
	if requests := e.Requests(); len(requests.Resource("pods")) != 1 || len(requests)-len(requests.Resource("")) > 5 {
		t.Errorf("an unchanged apply made these requests:\n%s", requests)
	}
}

func TestServiceIsUnverifiedWithoutPermissionToListPods(t *testing.T) {
	e := setup(t, rig.WithRole(rig.Rule("*", "", "secrets,services")))
	wantVerdict(t, applyAndReport(e, 0, webService("app: web", "{port: 80}")), "Service/web", "unverified PodsNotRead")
}

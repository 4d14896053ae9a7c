package e2e

import (
	"os"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"berth.dev/berth/docs/schema"
	"berth.dev/berth/e2e/apps"
	"berth.dev/berth/e2e/rig"
)

func readRecipe(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decodeRecipe(t *testing.T, name string, into any) {
	t.Helper()
	if err := yaml.Unmarshal(readRecipe(t, name), into); err != nil {
		t.Fatal(err)
	}
}

// becomeRecipeAccount has berth run as the deployer or viewer of the recipes.
func becomeRecipeAccount(t *testing.T, e *rig.Env, account string) {
	t.Helper()
	e.Apply("admin", string(readRecipe(t, "examples/pipelines/"+account+".yaml")))
	token, err := e.Cluster.Client.CoreV1().ServiceAccounts(e.Namespace).
		CreateToken(t.Context(), "berth-"+account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	// The authorizer learns of roles in order, and Grant waits for it.
	e.Grant(e.Namespace)
	access := e.User.Access
	access.Token = token.Status.Token
	if err := access.WriteKubeconfig(e.Kubeconfig); err != nil {
		t.Fatal(err)
	}
}

func TestTheRecipesRolesAreEnough(t *testing.T) {
	e := setup(t)
	const lacksARight = `(?i)forbidden|may not|^note `
	becomeRecipeAccount(t, e, "deployer")
	e.Pipe(apps.Set{Count: 2}.YAML(), "apply", "shop", "-f", "-").Exits(0).NeverSays(lacksARight)
	e.Pipe(apps.Set{Count: 1}.YAML(), "apply", "shop", "-f", "-").Exits(0).Says(`^pruned `).NeverSays(lacksARight)
	e.Pipe(apps.Set{Count: 1, FirstImage: "registry.example/crash:1"}.YAML(), "apply", "shop", "-f", "-", "--grace", "0s").
		Exits(3).Says(`Pod/app-0.* exited with code 1`).NeverSays(lacksARight)
	e.Berth("rollback", "shop").Exits(0).NeverSays(lacksARight)

	becomeRecipeAccount(t, e, "viewer")
	for _, line := range []string{"status shop", "status shop --wait", "list", "history shop", "inspect resources shop"} {
		e.Berth(strings.Fields(line)...).Exits(0).NeverSays(lacksARight)
	}
	e.Berth("delete", "shop").Exits(1).Says(`forbidden`)

	becomeRecipeAccount(t, e, "deployer")
	e.Berth("delete", "shop").Exits(0).NeverSays(lacksARight)
}

func TestAUserWhoCannotReadSecretsIsGivenTheRole(t *testing.T) {
	e := setup(t, rig.WithRole(rig.Rule("get,list,watch", ",apps", "configmaps,deployments,pods")))
	for _, line := range []string{"status shop", "list"} {
		e.Berth(strings.Fields(line)...).Exits(1).
			Says(`view role cannot read`, `kubectl create role \S+ --verb=get,list --resource=secrets --namespace=`+e.Namespace)
	}
	e.Berth("list", "-A").Exits(1).Says(`kubectl create clusterrole \S+ --verb=get,list --resource=secrets`)
	e.Grant(e.Namespace, rig.Rule("get,list", "", "secrets"))
	e.Berth("list").Exits(0)
}

func TestTheGitLabRecipeDeploys(t *testing.T) {
	e := setup(t)
	var pipeline struct{ Diff, Deploy struct{ Script []string } }
	decodeRecipe(t, "examples/pipelines/gitlab-ci.yaml", &pipeline)
	e.Write("deploy/settings.yaml", plainSettings)
	becomeRecipeAccount(t, e, "deployer")
	e.Vars = append(e.Vars, "CI=true", "GITLAB_USER_LOGIN=release-bot", "CI_COMMIT_SHA=abc123", "CI_JOB_URL=https://git.example/acme/shop/-/jobs/7")

	e.Shell(strings.Join(pipeline.Diff.Script, "\n")).Exits(0)
	e.Shell(strings.Join(pipeline.Deploy.Script, "\n")).Exits(0)
	if report := readJUnit(t, e.Read("berth.xml")); report.Failures+report.Errors > 0 || !strings.Contains(e.Read("diff.md"), "1 to create") {
		t.Errorf("JUnit: %+v\ndiff:\n%s", report, e.Read("diff.md"))
	}
	e.Berth("status", "shop").Exits(0).Says(`by release-bot`, `^commit +abc123$`, `^job +https://git.example/acme/shop/-/jobs/7$`)
}

func TestTheActionTakesItsInputsAsText(t *testing.T) {
	e := setup(t)
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	decodeRecipe(t, "action.yml", &action)
	var steps []string
	for _, step := range action.Runs.Steps {
		steps = append(steps, step.Run)
	}
	script := strings.Join(steps, "")
	if strings.Contains(script, "${{") {
		t.Error("an expression is written into a script")
	}
	const awkward = `my $(echo other) "file"; *, b.yaml`
	e.Write(awkward, plainSettings)
	e.Write("more.yaml", strings.Replace(plainSettings, "settings", "more", 1))
	e.Vars = append(e.Vars, "RUNNER_TEMP="+e.Dir, "GITHUB_OUTPUT="+e.Write("outputs", ""), "INPUT_COMMAND=apply", "INPUT_NAME=shop",
		"INPUT_NAMESPACE="+e.Namespace, "INPUT_FILES="+awkward+"\n\nmore.yaml\n", "INPUT_FLAGS=--timeout=10m\n--strict")

	e.Shell(script).Exits(0).Says(`^shop ready.*2 ready`)
	report, _, _ := strings.Cut(strings.TrimPrefix(e.Read("outputs"), "json="+e.Dir), "\n")
	holdToSchema(t, schema.Result, e.Read(report))
	e.Shell(script, "INPUT_COMMAND=wait", "INPUT_TARGETS=cm/settings\ncm/more").Exits(0).Says(`^cm/settings, cm/more.* ready.*2 ready`)
	e.Shell(script, "INPUT_COMMAND=wait", "INPUT_REVISION=abcdef0").Exits(1).Says(`has a revision`)
	e.Shell(script, "INPUT_NAME=--help").Exits(2).Says(`no valid instance name`)
	e.Shell(script, "INPUT_COMMAND=version").Exits(2).Says(`command must be`)

	e.Write("more.yaml", strings.Replace(plainSettings, "settings", "other", 1))
	e.Shell(script, "INPUT_COMMAND=diff", "INPUT_FLAGS=--exit-code").Exits(5)
	_, plan, _ := strings.Cut(e.Read("outputs"), "plan=")
	e.Shell(script, "INPUT_PLAN="+plan, "INPUT_FILES=more.yaml").Exits(1).Says("not those of the expected plan")
	e.Shell(script, "INPUT_PLAN="+plan).Exits(0)
}

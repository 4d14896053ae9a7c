package e2e

import "testing"

func TestDiffMasksWhatInspectValuesMasks(t *testing.T) {
	e := setup(t)
	c := newLeakCheck(t, e)
	c.write("module/cue.mod/module.cue", "module: \"example.com/shop\"\nlanguage: version: \"v0.17.0\"\n")
	c.write("module/values.cue", "package main\nvalues: {}\n")
	c.write("module/timoni.cue", `package main

values: {env: [...], apiKey: string, tlsSecret: "shop-certificate", mode: string}
timoni: {
	apiVersion: "v1alpha1"
	instance: config: metadata: {name: string @tag(name), namespace: string @tag(namespace)}
	apply: app: [{apiVersion: "v1", kind: "Secret", metadata: name: values.tlsSecret}, {
		apiVersion: "apps/v1", kind: "Deployment", metadata: instance.config.metadata
		spec: {replicas: 0, selector: matchLabels: app: "a", template: metadata: labels: app: "a"}
		spec: template: spec: containers: [{name: "a", image: "app", env: values.env, args: ["-k=\(values.apiKey)", values.mode]}]
	}]
}`)
	values := func(version string) {
		c.write("values.yaml", "values: {mode: mode-"+version+", apiKey: $SECRET-key-"+version+
			", env: [{name: DB_PASSWORD, value: $SECRET-env-"+version+"}, {name: PIN_SECRET, value: q7z"+version+"}]}")
	}
	values("1")
	c.once(0, "diff", "shop", "./module", "-f", "values.yaml", "-o=markdown").Says("DB_PASSWORD", "Secret/shop-certificate").NeverSays("q7z")
	c.once(0, "apply", "shop", "./module", "-f", "values.yaml")
	c.run(0, "inspect", "values", "shop").Says("mode-1").NeverSays("q7z")
	values("2")
	c.run(0, "diff", "shop", "./module", "-f", "values.yaml").Says(`^\+.*mode-2`, `^\+ +value: .*\(after\)`).NeverSays("q7z")
	c.once(0, "apply", "shop", "./module", "-f", "values.yaml")
	c.run(0, "rollback", "shop", "--diff").Says(`^\+.*mode-1`).NeverSays("q7z")

	c.write("plain.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain}, data: {DB_PASSWORD: $SECRET, DB_HOST: db.example}}")
	c.run(0, "diff", "plain", "-f", "plain.yaml").Says("DB_PASSWORD", "DB_HOST: db.example")
}

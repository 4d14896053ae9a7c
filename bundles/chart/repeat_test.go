package chart_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"

	"berth.dev/berth/bundles/chart"
	berthmanifest "berth.dev/berth/bundles/manifest"
	"berth.dev/berth/object"
)

const checksum = `sum: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum | quote }}`

// random uses the random functions in the ways that charts do.
var random = files{
	"values.yaml": "password: hunter22\nhost: db\n",
	"templates/secret.yaml": `{{ $db := .Values.db | default (randAlphaNum 16) }}` + manifest("Secret", "s",
		`db: {{ $db | b64enc }}`,
		`url: {{ printf "postgres://app:%s@%s/app" (randAlpha 12) .Values.host | b64enc }}`,
		`twice: {{ randAscii 20 | b64enc | b64enc }}`,
		`lower: {{ randAlphaNum 20 | lower | b64enc }}`,
		`cut: {{ randAlphaNum 20 | trunc 12 | b64enc }}`,
		`hashed: {{ randAlphaNum 20 | sha256sum | b64enc }}`,
		`short: {{ randNumeric 7 | b64enc }}`,
		`bytes: {{ randBytes 24 }}`,
		`id: {{ uuidv4 | b64enc }}`,
		`int: {{ randInt 0 1000000000 | toString | b64enc }}`,
		`shuffled: {{ shuffle "abcdefghijklmnopqrstuvwxyz" | b64enc }}`,
		`htpasswd: {{ htpasswd "admin" .Values.password | b64enc }}`,
		`aes: {{ encryptAES "key" .Values.password | b64enc }}`,
		`key: {{ genPrivateKey "ed25519" | b64enc }}`,
		`time: {{ now | date "2006-01-02T15:04:05.000000000" | b64enc }}`,
		`tpl: {{ tpl "{{ randAlphaNum 10 }}" . | b64enc }}`),
	"templates/pod.yaml": manifest("ConfigMap", "pod", checksum),
}

var certificates = files{
	"values.yaml": "host: a.example\n",
	"templates/tls.yaml": `{{ $ca := genCAWithKey "ca" 365 (genPrivateKey "ecdsa") }}` +
		`{{ $cert := genSignedCertWithKey "web" nil (list .Values.host) 365 $ca (genPrivateKey "ecdsa") }}` +
		manifest("Secret", "tls", `crt: {{ $cert.Cert | b64enc }}`, `key: {{ $cert.Key | b64enc }}`) +
		manifest("Secret", "webhook", `caBundle: {{ $ca.Cert | b64enc }}`),
}

func wantPair(t *testing.T, data map[string]string, host string) {
	t.Helper()
	pair, err := tls.X509KeyPair([]byte(data["tls/crt"]), []byte(data["tls/key"]))
	check(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(data["webhook/caBundle"]))
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
	check(t, err)
}

func TestTheSameInputGivesTheSameObjects(t *testing.T) {
	f := random.with(files{"templates/release.yaml": manifest("ConfigMap", "release",
		`is: "{{ .Release.Revision }} {{ .Release.IsInstall }} {{ .Release.IsUpgrade }}"`,
		`keys: {{ dict "c" 1 "a" 2 "b" 3 "d" 4 | keys | join "" }}`)})
	s := &site{t: t}
	first, second := s.apply(f), s.apply(f)
	wantChanged(t, first.data, second.data)
	wantDistinct(t, first.data)
	if first.Repeated || !second.Repeated || second.data["release/is"] != "1 true false" || second.data["release/keys"] != "abcd" {
		t.Errorf("got %v, %v and %v", first.Repeated, second.Repeated, second.data)
	}
	if !slices.Contains(second.Instance.Secrets, second.data["s/db"]) {
		t.Error("a drawn password is not marked as secret")
	}

	third := s.apply(f, "other=1")
	wantChanged(t, first.data, third.data, "release/is")
	if third.data["release/is"] != "3 false true" {
		t.Errorf("the upgrade has .Release %q", third.data["release/is"])
	}
	wantChanged(t, third.data, s.apply(f, "other=1").data)
}

func TestAnUpgradeKeepsWhatWasDrawn(t *testing.T) {
	s := &site{t: t}
	first := s.apply(random)
	wantChanged(t, first.data, s.apply(random, "password=other").data, "s/htpasswd", "s/aes", "pod/sum")
	changed := s.apply(random, "db=mine")
	if changed.data["s/db"] != "mine" {
		t.Errorf("the user's value lost to %q", changed.data["s/db"])
	}
	if back := s.apply(random, "host=new"); back.data["s/db"] != first.data["s/db"] || back.data["s/url"] != strings.Replace(first.data["s/url"], "@db/", "@new/", 1) {
		t.Errorf("got %v", back.data)
	}
	request := s.request()
	request.Regenerate = true
	wantChanged(t, first.data, s.render(random, request).data, slices.Collect(maps.Keys(first.data))...)
}

func TestDrawsStayWithTheirFields(t *testing.T) {
	for name, expression := range map[string]string{
		"plain": `randAlphaNum 16`, "short": `randAlphaNum 6`, "hashed": `randAlphaNum 16 | sha256sum`, "helper": `include "password" $`,
	} {
		t.Run(name, func(t *testing.T) {
			users := func(file string) files {
				return files{
					"templates/_helpers.tpl": `{{ define "password" }}{{ randAlphaNum 16 }}{{ end }}`,
					"templates/" + file:      `{{ range .Values.users }}` + "\n" + manifest("Secret", "{{ . }}", `password: {{ `+expression+` | b64enc }}`) + `{{ end }}`,
					"templates/pod.yaml":     manifest("ConfigMap", "pod", strings.Replace(checksum, "secret.yaml", file, 1)),
				}
			}
			s, all := &site{t: t}, map[string]string{}
			for _, step := range [][2]string{{"a.yaml", "{b,c}"}, {"a.yaml", "{a,b,c}"}, {"a.yaml", "{a,d,c}"}, {"moved.yaml", "{c,b,a}"}} {
				got := s.apply(users(step[0]), "users="+step[1]).data
				delete(got, "pod/sum")
				wantChanged(t, all, got)
				maps.Copy(all, got)
				wantDistinct(t, all)
			}
		})
	}
}

func TestDrawsInOneTextStayWithTheirLines(t *testing.T) {
	f := files{"templates/a.yaml": manifest("ConfigMap", "c", "file: |", `{{- range .Values.users }}`, `  - user: {{ . }}`, `    password: {{ randAlphaNum 16 }}`, `{{- end }}`)}
	s := &site{t: t}
	before := s.apply(f, "users={b,c}").data["c/file"]
	if after := s.apply(f, "users={a,b,c}").data["c/file"]; !strings.HasSuffix(after, before) {
		t.Errorf("%s\nbecame\n%s", before, after)
	}
}

func TestAFileThatRemembersItsDrawIsNotMixedUp(t *testing.T) {
	f := files{
		"templates/secret.yaml": `{{ if not .Values.a }}{{ $_ := set .Values "a" (randAlphaNum 16) }}{{ end }}` +
			manifest("Secret", "s", `a: {{ .Values.a | b64enc }}`, `b: {{ randAlphaNum 16 | b64enc }}`),
		"templates/z.yaml": manifest("ConfigMap", "pod", checksum),
	}
	s := &site{t: t}
	first := s.apply(f)
	wantDistinct(t, first.data)
	wantChanged(t, first.data, s.apply(f).data)
	wantChanged(t, first.data, s.apply(f, "other=1").data)
}

func TestCertificatesStayAPair(t *testing.T) {
	s := &site{t: t}
	first := s.apply(certificates)
	wantChanged(t, first.data, s.apply(certificates, "other=1").data)
	moved := s.apply(certificates, "host=b.example")
	wantChanged(t, first.data, moved.data, "tls/crt")
	wantPair(t, moved.data, "b.example")
}

func TestAnExpiredCertificateIsRenewedByAnUpgrade(t *testing.T) {
	f := files{"templates/a.yaml": manifest("Secret", "s", `crt: {{ (genCAWithKey "old" 0 (genPrivateKey "ecdsa")).Cert | b64enc }}`)}
	s := &site{t: t}
	first, second := s.apply(f), s.apply(f)
	wantChanged(t, first.data, second.data)
	if len(second.Warnings) != 1 || !strings.Contains(second.Warnings[0], `"old" is valid only until`) {
		t.Errorf("got warnings %q", second.Warnings)
	}
	wantChanged(t, first.data, s.apply(f, "other=1").data, "s/crt")
}

func TestRandomNames(t *testing.T) {
	f := files{"templates/a.yaml": manifest("ConfigMap", "c-{{ randAlphaNum 6 | lower }}", `a: {{ randAlpha 10 }}`) +
		"---\n{apiVersion: batch/v1, kind: Job, metadata: {name: 'migrate-{{ randAlphaNum 6 | lower }}'}}"}
	s := &site{t: t}
	first, second, third := s.apply(f), s.apply(f), s.apply(f, "other=1")
	job := func(r rendered) string { return r.Instance.Objects[1].GetName() }
	if job(first) != job(second) || job(first) == job(third) || !maps.Equal(first.data, third.data) {
		t.Errorf("got Jobs %s, %s and %s, and %v then %v", job(first), job(second), job(third), first.data, third.data)
	}
}

var lookups = files{
	"templates/secret.yaml": `{{ $own := lookup "v1" "Secret" .Release.Namespace "s" }}` +
		manifest("Secret", "s", `a: {{ dig "data" "a" (randAlphaNum 16 | b64enc) $own }}`),
	"templates/pod.yaml": manifest("ConfigMap", "pod", checksum,
		`outside: {{ lookup "v1" "ConfigMap" "prod" "outside" | dig "data" "a" "none" }}`,
		`secrets: "{{ len (lookup "v1" "Secret" "prod" "").items }}"`),
}

func TestLookups(t *testing.T) {
	s := &site{t: t}
	first := s.apply(lookups)
	s.lookups = 0
	if second := s.apply(lookups); !second.Repeated || !maps.Equal(first.data, second.data) || s.lookups != 3 {
		t.Errorf("the instance's own Secret changed %v to %v, in %d lookups", first.data, second.data, s.lookups)
	}
	s.own = nil
	wantChanged(t, first.data, s.apply(lookups).data)

	s.outside = append(s.outside, literal("ConfigMap", "outside", map[string]any{"a": "here"}))
	third := s.apply(lookups)
	wantChanged(t, first.data, third.data, "pod/outside", "pod/secrets")
	s.outside[0].SetResourceVersion("2")
	if !s.apply(lookups).Repeated {
		t.Error("a change that the chart does not read made a new revision")
	}

	s.own = append(s.own[:0:0], literal("Secret", "s", map[string]any{"a": base64.StdEncoding.EncodeToString([]byte("rotated-by-hand"))}))
	if got := s.apply(lookups); got.data["s/a"] != "rotated-by-hand" || !s.apply(lookups).Repeated {
		t.Errorf("a password that the chart keeps became %q", got.data["s/a"])
	}
}

func crd(kind string) string {
	return fmt.Sprintf("{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s},\n"+
		" spec: {group: x.example, names: {kind: %[1]s}, versions: [{name: v1, served: true}]}}", kind)
}

func TestTheChartsOwnAPIsAreNoChange(t *testing.T) {
	f := files{"crds/a.yaml": crd("A"), "templates/b.yaml": crd("B"), "templates/c.yaml": manifest("ConfigMap", "c",
		`has: "{{ range list "A" "B" "C" }}{{ $.Capabilities.APIVersions.Has (print "x.example/v1/" .) }} {{ end }}{{ .Capabilities.KubeVersion.Minor }}"`)}
	s := &site{t: t}
	for _, step := range [][2]string{{"", "true false false 33"}, {"x.example/v1/B", "true false false 33"}, {"x.example/v1/C", "true true true 33"}} {
		s.apis = append(s.apis, step[0])
		if got := s.apply(f); got.data["c/has"] != step[1] || !slices.Equal(got.Instance.ChartCRDs, []string{"A"}) {
			t.Errorf("with %q: got %q and CRDs %v", s.apis, got.data["c/has"], got.Instance.ChartCRDs)
		}
	}
}

// installWithHelm renders with Helm's engine as it is, and returns the data.
func (s *site) installWithHelm(f files, revision int) map[string]string {
	c, err := loader.Load(f.write(s.t, s.t.TempDir()))
	check(s.t, err)
	options := common.ReleaseOptions{Name: "shop", Namespace: "prod", Revision: revision, IsInstall: revision == 1, IsUpgrade: revision > 1}
	values, err := util.ToRenderValues(c, nil, options, nil)
	check(s.t, err)
	texts, err := engine.Render(c, values)
	check(s.t, err)
	var stored strings.Builder
	for name, text := range texts {
		for document := range strings.SplitSeq(text, "---\n") {
			// Helm 3 trimmed each document.
			fmt.Fprintf(&stored, "---\n# Source: %s\n%s\n", name, strings.TrimSpace(document))
		}
	}
	s.own, err = berthmanifest.Parse("release", []byte(stored.String()))
	check(s.t, err)
	s.previous = &chart.Previous{Helm: &chart.HelmRelease{Revision: revision, Manifest: stored.String()}}
	return dataOf(s.own)
}

func TestTakeoverChangesNothing(t *testing.T) {
	for name, f := range map[string]files{
		"random": random, "certificates": certificates,
		"lookup":   lookups.with(files{"templates/pod.yaml": manifest("ConfigMap", "pod", checksum)}),
		"name":     {"templates/a.yaml": manifest("ConfigMap", "c-{{ randAlphaNum 6 | lower }}", `a: {{ randAlpha 10 }}`)},
		"text":     {"templates/a.yaml": manifest("ConfigMap", "c", "file: |", "  a:", "    key: {{ randAlpha 9 }}", "  b:", "    key: {{ randAlpha 9 }} {{ uuidv4 }}")},
		"hash":     {"templates/a.yaml": manifest("Secret", "s", `{{ $p := randAlpha 9 }}a: {{ $p | b64enc }}`, `b: {{ bcrypt $p | b64enc }}`, `c: {{ bcrypt uuidv4 | b64enc }}`)},
		"blank":    {"templates/a.yaml": manifest("ConfigMap", "c", "file: |+", "  text", "")},
		"revision": {"templates/a.yaml": manifest("ConfigMap", "c", `is: "{{ .Release.Revision }} {{ .Release.IsInstall }}"`)},
	} {
		for _, revision := range []int{1, 7} {
			if name == "lookup" && revision > 1 {
				continue // Helm's engine is given no cluster here.
			}
			t.Run(fmt.Sprint(name, revision), func(t *testing.T) {
				s := &site{t: t}
				want := s.installWithHelm(f, revision)
				for range 2 {
					if got := s.apply(f); !got.Repeated || !maps.Equal(want, got.data) {
						t.Fatalf("repeated: %v\n%s", got.Repeated, cmp.Diff(want, got.data))
					}
				}
				if name == "revision" {
					want["c/is"] = fmt.Sprint(max(revision+1, 3), " false")
				}
				if diff := cmp.Diff(want, s.apply(f, "other=1").data); diff != "" {
					t.Errorf("the upgrade changed:\n%s", diff)
				}
			})
		}
	}
}

func TestTakeoverWithOtherValues(t *testing.T) {
	s := &site{t: t}
	wantChanged(t, s.installWithHelm(random, 1), s.apply(random, "other=1").data)

	// Only checksums in annotations restart pods.
	annotated := random.with(files{"templates/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata:\n  name: p\n  annotations:\n    " + checksum})
	before := s.installWithHelm(annotated, 1)
	sum := func() string {
		return s.own[slices.IndexFunc(s.own, func(obj object.Object) bool { return obj.GetKind() == "Pod" })].GetAnnotations()["sum"]
	}
	old := sum()
	wantChanged(t, before, s.apply(annotated, "password=other").data, "s/htpasswd", "s/aes")
	if sum() == old {
		t.Error("the Secret changed, but its checksum did not")
	}

	// Helm kept no key of the authority, so another host takes a new one.
	s.installWithHelm(certificates, 1)
	wantPair(t, s.apply(certificates, "host=b.example").data, "b.example")
	s.installWithHelm(certificates, 1)
	s.apply(certificates)
	wantPair(t, s.apply(certificates, "host=b.example").data, "b.example")
}

func TestTakeoverKeepsAnIntegerThatHelmWasGiven(t *testing.T) {
	f := files{"templates/a.yaml": manifest("ConfigMap", "c", `size: "{{ .Values.size }}"`)}
	s := &site{t: t, previous: &chart.Previous{
		Values: `{"size": 1000000}`, Helm: &chart.HelmRelease{Revision: 1, Manifest: manifest("ConfigMap", "c", `size: "1000000"`)},
	}}
	for range 2 {
		request := s.request()
		var err error
		request.Values, err = chart.ReadValues(chart.ValueSources{Reuse: s.previous})
		check(t, err)
		if got := s.render(f, request); !got.Repeated || got.data["c/size"] != "1000000" {
			t.Errorf("got %v", got.data)
		}
	}
}

func TestAChecksumOverASecondDrawRestartsNothing(t *testing.T) {
	f := files{
		"templates/_h.tpl": `{{ define "password" }}{{ .Values.password | default (lookup "v1" "Secret" "prod" "s" | dig "data" "a" (randAlphaNum 16 | b64enc)) }}{{ end }}`,
		"templates/a.yaml": "{apiVersion: v1, kind: Pod, metadata: {name: p, annotations: {sum: '{{ include \"password\" . | sha256sum }}'}}}\n" +
			manifest("Secret", "s", `a: {{ include "password" . }}`),
	}
	s := &site{t: t}
	sum := func(assignments ...string) string {
		return s.apply(f, assignments...).Instance.Objects[0].GetAnnotations()["sum"]
	}
	first := sum()
	for _, assignment := range []string{"other=1", "other=1", "other=2", "password=bWluZQ=="} {
		if changed := sum(assignment) != first; changed != strings.HasPrefix(assignment, "password") {
			t.Errorf("with %s, the checksum changed: %v", assignment, changed)
		}
	}
}

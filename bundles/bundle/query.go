package bundle

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/bundles/internal/cueval"
	"berth.dev/berth/internal/cuelimit"
	"berth.dev/berth/object"
)

// Query names a live object. Namespace is empty if the query gives none.
type Query struct {
	APIVersion string
	Kind       string
	Namespace  string
	Name       string
}

// A Reader gets a live object, or the API server's error. It is called
// concurrently, once for each distinct query, and never if there are none.
type Reader func(ctx context.Context, query Query) (*unstructured.Unstructured, error)

// A lookup takes variables from one live object.
type lookup struct {
	query       Query
	optional    bool
	extractions []extraction
	origin      object.Origin
}

type extraction struct {
	variable, expression string
	origin               object.Origin
}

func (r *reader) lookup(value cue.Value) lookup {
	r.check(cueval.CheckFields(value, []string{"query", "for"}, []string{"optional"}))
	query := cueval.At(value, "query")
	read := lookup{origin: cueval.OriginOf(query), optional: r.flag(cueval.At(value, "optional"))}
	switch parts := strings.SplitN(r.text(query), ":", 5); {
	case len(parts) == 5 && parts[0] == "k8s":
		read.query = Query{APIVersion: parts[1], Kind: parts[2], Namespace: parts[3], Name: parts[4]}
	case len(parts) == 4 && parts[0] == "k8s":
		read.query = Query{APIVersion: parts[1], Kind: parts[2], Name: parts[3]}
	}
	if query.Exists() && slices.Contains([]string{read.query.APIVersion, read.query.Kind, read.query.Name}, "") {
		r.check(cueval.Invalid(query, "write k8s:APIVERSION:KIND:NAMESPACE:NAME, without NAMESPACE for a cluster-scoped kind"))
	}
	for variable, expression := range r.fields(cueval.At(value, "for")) {
		read.extractions = append(read.extractions, extraction{variable, r.text(expression), cueval.OriginOf(expression)})
	}
	return read
}

// variables returns the runtime values. The results of the queries override env,
// and the cluster's name and group override both.
func (r runtime) variables(ctx context.Context, cluster Cluster, env map[string]string, read Reader) (variables, error) {
	given := variables{values: map[string]string{}}
	maps.Copy(given.values, env)
	if len(r.lookups) > 0 && read == nil {
		return given, cueval.Errorf(r.lookups[0].origin, "the runtime has queries, which need a cluster")
	}
	var querying sync.WaitGroup
	answers := map[Query]func() (*unstructured.Unstructured, error){}
	for _, wanted := range r.lookups {
		if answers[wanted.query] == nil {
			answer := sync.OnceValues(func() (*unstructured.Unstructured, error) { return read(ctx, wanted.query) })
			answers[wanted.query] = answer
			querying.Go(func() { _, _ = answer() })
		}
	}
	querying.Wait()

	var errs []error
	for _, wanted := range r.lookups {
		live, err := answers[wanted.query]()
		errs = append(errs, wanted.setVariables(ctx, &given, live, err))
	}
	if cluster.Name != DefaultCluster && cluster.Name != "" {
		given.values[clusterNameVariable], given.values[clusterGroupVariable] = cluster.Name, cluster.Group
	}
	return given, errors.Join(errs...)
}

// setVariables sets the lookup's variables from the answer to its query.
func (l lookup) setVariables(ctx context.Context, given *variables, live *unstructured.Unstructured, err error) error {
	ref := object.Ref{Kind: l.query.Kind, Namespace: l.query.Namespace, Name: l.query.Name}
	switch {
	case apierrors.IsNotFound(err) && l.optional:
		return nil
	case apierrors.IsNotFound(err):
		return cueval.Errorf(l.origin, "%s does not exist; create it, or mark the query optional: true", ref)
	case err != nil:
		return cueval.Errorf(l.origin, "reading %s: %w", ref, err)
	}
	secret := l.query.APIVersion == "v1" && l.query.Kind == "Secret"
	var errs []error
	for _, wanted := range l.extractions {
		text, err := cuelimit.Within(ctx, func() (string, error) { return extract(live, wanted.expression) })
		if err != nil {
			errs = append(errs, cueval.Errorf(wanted.origin, "%s from %s: %w", wanted.variable, ref, err))
			continue
		}
		if secret {
			text = decodeData(live, text)
			given.secrets = append(given.secrets, text)
		}
		given.values[wanted.variable] = text
	}
	return errors.Join(errs...)
}

// decodeData decodes text if it is from a Secret's data. A name or a bool may
// happen to be valid base64 too.
func decodeData(secret *unstructured.Unstructured, text string) string {
	data, _, _ := unstructured.NestedStringMap(secret.Object, "data")
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil || !slices.Contains(slices.Collect(maps.Values(data)), text) {
		return text
	}
	return string(decoded)
}

// extract evaluates an expression over obj to the text of a scalar.
func extract(live *unstructured.Unstructured, expression string) (string, error) {
	evaluator := cuecontext.New()
	scope := evaluator.Encode(map[string]any{"obj": live.Object})
	result := evaluator.CompileString(expression, cue.Scope(scope), cue.InferBuiltins(true))
	if err := result.Validate(cue.Concrete(true)); err != nil {
		problem := cueval.Problems(err)[0]
		if problem.Says("undefined field") {
			return "", fmt.Errorf("%s; check the expression against the object", cueval.Explainer{}.Message(problem))
		}
		// Any other message may quote the object's data.
		return "", errors.New("the expression cannot be evaluated; check it against the object")
	}
	result, _ = result.Default()
	switch result.Kind() {
	case cue.StringKind, cue.BytesKind:
		text, err := result.Bytes()
		return string(text), err
	case cue.StructKind, cue.ListKind:
		return "", fmt.Errorf("the expression gives a %s; select a string, a number or a bool in it", result.Kind())
	default:
		return fmt.Sprint(result), nil
	}
}

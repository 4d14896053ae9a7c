package compare

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"

	"berth.dev/berth/internal/lists"
)

var (
	// extensibleLists are those that admission webhooks and controllers add items to.
	extensibleLists = sets.New(strings.Fields(`containers initContainers env envFrom volumes volumeMounts tolerations imagePullSecrets secrets finalizers
		topologySpreadConstraints readinessGates schedulingGates hostAliases matchExpressions nodeSelectorTerms drop`)...)
	// emptyMeansEmpty holds the fields that are dropped when empty and get no default, so a live value is an old one.
	emptyMeansEmpty = sets.New(strings.Fields(`value args command rules subjects ingress egress subPath readOnly hostNetwork hostPID hostIPC paused
		minReadySeconds initialDelaySeconds publishNotReadyAddresses`)...)
	// emptySelects holds the fields that choose something by being there, even when empty.
	emptySelects = sets.New(strings.Fields(`emptyDir downwardAPI namespaceSelector podSelector selfSigned automated`)...)

	variablePattern = regexp.MustCompile(`\$\{[_a-zA-Z][^}]*\}`)
)

// HasVariable reports whether text has a ${variable} that Flux may substitute.
func HasVariable(text string) bool { return variablePattern.MatchString(text) }

// withoutVariables returns a copy without the fields whose variables may stand for a number or a quantity.
func withoutVariables(value any) any {
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for key, inner := range value {
			if text, _ := inner.(string); !HasVariable(text) {
				kept[key] = withoutVariables(inner)
			}
		}
		return kept
	case []any:
		return lists.Map(value, withoutVariables)
	}
	return value
}

func (f *File) compareVariable(at place, wanted string, live any) Outcome {
	text, _ := live.(string)
	if f.secret && at.path[0] == "data" {
		text = decodedText(live)
	}
	if text == wanted || text == strings.ReplaceAll(wanted, "$${", "${") {
		return Outcome{}
	}
	// A shell script has variables too. If one that is not escaped is still there, or all are, nothing substitutes them.
	variables := variablePattern.FindAllString(wanted, -1)
	left := lists.Filter(variables, func(variable string) bool { return strings.Contains(text, variable) })
	if len(left) == len(variables) || slices.ContainsFunc(left, func(variable string) bool { return !strings.Contains(wanted, "$"+variable) }) {
		return f.mismatch(at, wanted, live)
	}
	if _, isText := live.(string); isText && !fitsAround(wanted, text, at.last() == "image") {
		return f.mismatch(at, wanted, live)
	}
	return Outcome{Variables: []string{at.field}}
}

// fitsAround reports whether live ends in the text that follows the last variable, and begins with what precedes the first.
// A mirror may change how an image begins, and a digest may be added at its end.
func fitsAround(wanted, live string, isImage bool) bool {
	parts := variablePattern.Split(wanted, -1)
	start, end := strings.TrimSuffix(parts[0], "$"), parts[len(parts)-1]
	if isImage {
		tagged, _, _ := strings.Cut(live, "@")
		end = end[strings.LastIndex(end, "/")+1:]
		return strings.HasSuffix(live, end) || strings.HasSuffix(tagged, end)
	}
	// The server may respell a quantity, such as 1024Mi.
	if _, err := resource.ParseQuantity(live); err == nil || strings.Contains(start+end, "$") || strings.Contains(end, "}") {
		return true
	}
	return strings.HasPrefix(live, start) && strings.HasSuffix(live, end)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return value == "" || value == false || value == int64(0) || value == float64(0)
}

// isSame compares two scalars.
func (f *File) isSame(at place, wanted, live any) bool {
	should, is, typed := fmt.Sprint(wanted), fmt.Sprint(live), f.canonical != nil
	switch {
	case live == nil:
		// A Go type that keeps false or 0 tells them from an absent field.
		return isEmpty(wanted) && !typed || wanted == "" && at.path[0] != "data" && at.path[0] != "metadata"
	case should == is, at.last() == "targetPort" && should == "0", at.last() == "caBundle" && (should == "" || should == "Cg=="):
		return true
	case at.last() == "image" && at.path[0] != "data":
		return isSameImage(should, is)
	case typed:
		return false
	}
	// An operator or its webhook may write a custom resource back in Go's spelling.
	_, isText := wanted.(string)
	if !isText || slices.Contains(at.path, "resources") {
		first, firstErr := resource.ParseQuantity(should)
		second, secondErr := resource.ParseQuantity(is)
		return firstErr == nil && secondErr == nil && first.Cmp(second) == 0
	}
	duration, err := time.ParseDuration(should)
	return err == nil && duration.String() == is
}

// isSameImage allows for a mirror, which may put the repository anywhere, and for a tag that was pinned to its digest.
func isSameImage(wanted, live string) bool {
	wanted, wantedDigest, _ := strings.Cut(wanted, "@")
	live, liveDigest, _ := strings.Cut(live, "@")
	if wantedDigest != "" {
		return wantedDigest == liveDigest
	}
	should, shouldErr := name.NewTag(wanted)
	is, isErr := name.NewTag(live)
	switch {
	case shouldErr != nil || isErr != nil || should.TagStr() != is.TagStr():
		return false
	case should.RegistryStr() == is.RegistryStr():
		return should.RepositoryStr() == is.RepositoryStr()
	}
	return path.Base(should.RepositoryStr()) == path.Base(is.RepositoryStr())
}

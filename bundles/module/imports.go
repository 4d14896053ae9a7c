package module

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// These say that an imported package of schemas is not in the module's cue.mod.
var (
	ErrNoKubernetesSchemas = errors.New("the module lacks Kubernetes' schemas")
	ErrNoCRDSchemas        = errors.New("the module lacks the schemas of this custom resource")
)

// withMissingSchemas says what the import that CUE could not find would hold, if
// its path tells.
func withMissingSchemas(explained, cause error) error {
	missing := regexp.MustCompile(`cannot find (?:package|module providing package) "?([^\s":@]+)`).FindStringSubmatch(cause.Error())
	switch {
	case missing == nil:
	case strings.HasPrefix(missing[1], "k8s.io/"):
		return fmt.Errorf("%w; %w", explained, ErrNoKubernetesSchemas)
	case strings.HasPrefix(missing[1], "timoni.sh/"):
		return fmt.Errorf("%w; copy cue.mod/pkg/timoni.sh from a module that has it, such as the one that this one is based on", explained)
	case regexp.MustCompile(`^[^/]+/[^/]+/v\d+((alpha|beta)\d+)?$`).MatchString(missing[1]):
		return fmt.Errorf("%w; %w", explained, ErrNoCRDSchemas)
	}
	return explained
}

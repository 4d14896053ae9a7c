package oci

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"cuelang.org/go/cue"
	"cuelang.org/go/cue/cuecontext"
	cueerrors "cuelang.org/go/cue/errors"
)

const imagesFile = "images.cue"

// annotate returns a manifest's annotations. The user's own win over those that
// are worked out, except for the version.
func annotate(ctx context.Context, request PushRequest, files tree) (map[string]string, error) {
	images, err := imagesOf(files[imagesFile].data)
	if err != nil {
		return nil, err
	}
	committed, revision, _ := strings.Cut(git(ctx, request.Dir, "log", "-1", "--no-show-signature", "--format=%ct %H"), " ")
	annotations := map[string]string{
		imagesAnnotation:   strings.Join(images, ","),
		revisionAnnotation: revision,
		sourceAnnotation:   withoutCredentials(git(ctx, request.Dir, "config", "--get", "remote.origin.url")),
	}
	for _, epoch := range []string{committed, os.Getenv("SOURCE_DATE_EPOCH")} {
		if seconds, err := strconv.ParseInt(epoch, 10, 64); err == nil {
			annotations[createdAnnotation] = time.Unix(seconds, 0).UTC().Format(time.RFC3339)
		}
	}
	maps.DeleteFunc(annotations, func(_, value string) bool { return value == "" })
	maps.Copy(annotations, request.Annotations)
	annotations[versionAnnotation] = request.Version
	return annotations, nil
}

// git returns a command's output, or nothing where there is no Git or no
// repository: a module needs neither.
func git(ctx context.Context, dir string, args ...string) string {
	command := exec.CommandContext(ctx, "git", args...)
	command.Dir = dir
	out, _ := command.Output()
	return strings.TrimSpace(string(out))
}

// withoutCredentials drops the token that CI systems put in a remote's URL.
func withoutCredentials(remote string) string {
	if !strings.Contains(remote, "://") {
		return remote
	}
	parsed, err := url.Parse(remote)
	if err != nil {
		return ""
	}
	parsed.User, parsed.RawQuery = nil, ""
	return parsed.String()
}

// imagesOf lists the default images in the text of images.cue: every struct
// with a repository and a tag or digest.
func imagesOf(text []byte) ([]string, error) {
	if len(text) == 0 {
		return nil, nil
	}
	whole := cuecontext.New().CompileBytes(text, cue.Filename(imagesFile))
	values := whole.LookupPath(cue.ParsePath("values"))
	if err := cmp.Or(whole.Err(), values.Err()); err != nil {
		return nil, fmt.Errorf("%s must stand alone and have a field values: %s", imagesFile, strings.TrimSpace(cueerrors.Details(err, nil)))
	}
	var images []string
	values.Walk(func(value cue.Value) bool {
		field := func(prefix, name string) string {
			if text, err := value.LookupPath(cue.ParsePath(name)).String(); err == nil && text != "" {
				return prefix + text
			}
			return ""
		}
		if repository, pin := field("", "repository"), field(":", "tag")+field("@", "digest"); repository != "" && pin != "" {
			images = append(images, repository+pin)
		}
		return true
	}, nil)
	slices.Sort(images)
	return slices.Compact(images), nil
}

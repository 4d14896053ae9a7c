package harness

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const auditLog = "audit.log"

// A request is logged on arrival, before it is answered. So the log is whole
// the moment a client exits, and it counts open watches and refusals too.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete, Panic]
rules:
- {level: None, userGroups: ["system:masters"]}
- {level: Metadata}
`

// Request is one request that reached the API server.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete.
	Verb string
	// Resource is empty for discovery. Name is empty for a create.
	Group, Resource, Subresource, Namespace, Name string
	DryRun                                        bool
	URI                                           string
}

// IsWrite reports whether the request asks to change stored state, which a dry
// run or a question about rights does not.
func (r Request) IsWrite() bool {
	review := r.Group == "authorization.k8s.io" || r.Group == "authentication.k8s.io"
	return !r.DryRun && !review && slices.Contains([]string{"create", "update", "patch", "delete", "deletecollection"}, r.Verb)
}

// Requests are in order of arrival.
type Requests []Request

// Where keeps the requests that match.
func (rs Requests) Where(match func(Request) bool) Requests {
	return slices.DeleteFunc(slices.Clone(rs), func(r Request) bool { return !match(r) })
}

// Writes keeps the requests that ask to change stored state.
func (rs Requests) Writes() Requests { return rs.Where(Request.IsWrite) }

// DryRuns keeps the dry runs.
func (rs Requests) DryRuns() Requests { return rs.Where(func(r Request) bool { return r.DryRun }) }

// Verb keeps the requests with that verb.
func (rs Requests) Verb(verb string) Requests {
	return rs.Where(func(r Request) bool { return r.Verb == verb })
}

// Resource keeps the requests for a resource, such as "deployments".
func (rs Requests) Resource(resource string) Requests {
	return rs.Where(func(r Request) bool { return r.Resource == resource })
}

// String lists the requests, one to a line.
func (rs Requests) String() string {
	var b strings.Builder
	for _, r := range rs {
		b.WriteString(r.Verb + " " + r.URI + "\n")
	}
	return b.String()
}

// Audit follows one user's requests in the audit log.
type Audit struct {
	path, user string
	offset     int64
}

// Audit starts following a user's requests from now on.
func (c *Cluster) Audit(user string) (*Audit, error) {
	path := filepath.Join(c.Dir, auditLog)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return &Audit{path: path, user: user, offset: info.Size()}, nil
}

// Next returns the requests that have arrived since the last call.
func (a *Audit) Next() (Requests, error) {
	file, err := os.Open(a.path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(a.offset, io.SeekStart); err != nil {
		return nil, err
	}
	var requests Requests
	lines, mark := bufio.NewReader(file), []byte(`"user":{"username":"`+a.user+`"`)
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) { // A line without its end is still being written.
			return requests, nil
		} else if err != nil {
			return nil, err
		}
		a.offset += int64(len(line))
		if !bytes.Contains(line, mark) {
			continue
		}
		request, err := parseRequest(line)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", a.path, err)
		}
		requests = append(requests, request)
	}
}

func parseRequest(line []byte) (Request, error) {
	var event struct {
		Verb, RequestURI string
		ObjectRef        struct{ APIGroup, Resource, Subresource, Namespace, Name string }
	}
	if err := json.Unmarshal(line, &event); err != nil {
		return Request{}, err
	}
	uri, err := url.ParseRequestURI(event.RequestURI)
	if err != nil {
		return Request{}, err
	}
	ref := event.ObjectRef
	return Request{
		Verb: event.Verb, URI: event.RequestURI, DryRun: uri.Query().Has("dryRun"),
		Group: ref.APIGroup, Resource: ref.Resource, Subresource: ref.Subresource, Namespace: ref.Namespace, Name: ref.Name,
	}, nil
}

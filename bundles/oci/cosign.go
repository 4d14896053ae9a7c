package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"

	"berth.dev/berth/bundles/internal/program"
)

const cosign = "cosign"

// ErrNotVerified says that an artifact has no signature that [Options.Verify] accepts.
var ErrNotVerified = errors.New("the signature is not verified")

// Verification says whose signature an artifact must have: that of a key, or
// with no key, that of an identity which an issuer vouches for. The fields are
// the flags of "cosign verify".
type Verification struct {
	// Key is the file, URL or KMS address of a public key.
	Key                      string
	Identity, IdentityRegexp string
	Issuer, IssuerRegexp     string
}

// Signing says how to sign what is pushed.
type Signing struct {
	// Key is the file or KMS address of a private key. Without one, cosign signs
	// with the user's OIDC identity.
	Key string
	// Stdin and Prompts let cosign ask for a password or a login. Both may be nil.
	Stdin   io.Reader
	Prompts io.Writer
}

// Verify has the cosign on PATH check the signature of the artifact with the
// given digest at url, which is oci://HOST/REPOSITORY. It does nothing unless
// [Options.Verify] is set. It takes no tag, which could be moved between the
// check and the download; the caller must use that very digest.
func (c *Client) Verify(ctx context.Context, url, digest string) error {
	if c.options.Verify == nil {
		return nil
	}
	repo, err := c.repository(url)
	if err != nil {
		return err
	}
	artifact, err := name.NewDigest(repo.Name()+"@"+digest, c.nameOptions()...)
	if err != nil {
		return err
	}
	c.mu.Lock()
	verify, started := c.verified[artifact.Name()]
	if !started {
		verify = sync.OnceValue(func() error { return c.verify(ctx, artifact) })
		c.verified[artifact.Name()] = verify
	}
	c.mu.Unlock()
	return verify()
}

func (c *Client) verify(ctx context.Context, artifact name.Digest) error {
	want := c.options.Verify
	_, err := c.cosignCall("verify", artifact, [][2]string{
		{"key", want.Key},
		{"certificate-identity", want.Identity}, {"certificate-identity-regexp", want.IdentityRegexp},
		{"certificate-oidc-issuer", want.Issuer}, {"certificate-oidc-issuer-regexp", want.IssuerRegexp},
	}).Output(ctx)
	if _, refused := errors.AsType[*program.ExitError](err); refused {
		err = fmt.Errorf("%w; check the key or identity, and that this version was signed", err)
	}
	if err != nil {
		return fmt.Errorf("%w for %s: %w", ErrNotVerified, artifact.DigestStr(), err)
	}
	return nil
}

func (c *Client) sign(ctx context.Context, artifact name.Digest, signing Signing) error {
	call := c.cosignCall("sign", artifact, [][2]string{{"key", signing.Key}, {"yes", "true"}})
	call.Stdin, call.Prompts = signing.Stdin, signing.Prompts
	_, err := call.Output(ctx)
	return err
}

// cosignCall gives cosign the flags that have a value, and the client's way into the registry.
func (c *Client) cosignCall(command string, artifact name.Digest, flags [][2]string) program.Call {
	call := program.Call{Name: cosign, Args: []string{command}}
	for _, flag := range flags {
		if flag[1] != "" {
			call.Args = append(call.Args, "--"+flag[0]+"="+flag[1])
		}
	}
	if c.options.Insecure {
		call.Args = append(call.Args, "--allow-http-registry", "--allow-insecure-registry")
	}
	call.Args = append(call.Args, "--", artifact.Name())
	// cosign reads each of its flags from a variable too.
	if user, password, ok := strings.Cut(c.options.Creds, ":"); ok {
		call.Env = []string{"COSIGN_REGISTRY_USERNAME=" + user, "COSIGN_REGISTRY_PASSWORD=" + password}
	} else if c.options.Creds != "" {
		call.Env = []string{"COSIGN_REGISTRY_TOKEN=" + c.options.Creds}
	}
	return call
}

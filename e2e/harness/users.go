package harness

import (
	"context"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Deployer is the user of Cluster.Kubeconfig. It may do anything, yet is no
// member of system:masters, whom priority and fairness would exempt.
const Deployer = "deployer"

// usersNamespace holds a ServiceAccount for each user that NewUser made.
const usersNamespace = "berth-e2e-users"

// Access is what a kubeconfig says.
type Access struct {
	Server    string
	CA        []byte
	Token     string
	Namespace string
}

// WriteKubeconfig saves a as a kubeconfig with the one context "berth-e2e".
func (a Access) WriteKubeconfig(path string) error {
	const name = "berth-e2e"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.Server, CertificateAuthorityData: a.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: a.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: a.Namespace}},
		CurrentContext: name,
	}, path)
}

// Config is a as client-go takes it.
func (a Access) Config() *rest.Config {
	return &rest.Config{Host: a.Server, BearerToken: a.Token, TLSClientConfig: rest.TLSClientConfig{CAData: a.CA}}
}

// User is an identity of its own, whose requests can be told from all others.
type User struct {
	// Name is the user's name in RBAC and in the audit log.
	Name string
	Access
}

// Subject is how a role binding names the user.
func (u User) Subject() []rbacv1.Subject {
	return []rbacv1.Subject{{APIGroup: rbacv1.GroupName, Kind: rbacv1.UserKind, Name: u.Name}}
}

// NewUser makes a user with no rights, whose token lasts a day. The name must
// be a DNS label that no other user has.
func (c *Cluster) NewUser(ctx context.Context, name string) (User, error) {
	accounts := c.Client.CoreV1().ServiceAccounts(usersNamespace)
	if _, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: named(name)}, metav1.CreateOptions{}); err != nil {
		return User{}, fmt.Errorf("create user %s: %w", name, err)
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(24 * 60 * 60))},
	}, metav1.CreateOptions{})
	if err != nil {
		return User{}, fmt.Errorf("create a token for %s: %w", name, err)
	}
	return User{
		Name:   "system:serviceaccount:" + usersNamespace + ":" + name,
		Access: Access{Server: c.Admin.Host, CA: c.Admin.CAData, Token: token.Status.Token},
	}, nil
}

func (c *Cluster) prepareUsers(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: named(usersNamespace)}
	if _, err := c.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	return c.MakeAdmin(ctx, User{Name: Deployer})
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

package harness

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
)

// MakeAdmin lets the user do anything, anywhere.
func (c *Cluster) MakeAdmin(ctx context.Context, user User) error {
	all := []string{rbacv1.VerbAll}
	return c.Grant(ctx, user, "",
		rbacv1.PolicyRule{Verbs: all, APIGroups: all, Resources: all},
		rbacv1.PolicyRule{Verbs: all, NonResourceURLs: all})
}

// Grant adds rules to the user's rights in a namespace, or everywhere if that
// is empty, and returns once the API server goes by them.
func (c *Cluster) Grant(ctx context.Context, user User, namespace string, rules ...rbacv1.PolicyRule) error {
	name := "berth-e2e-" + strings.ToLower(rand.Text())
	// A made-up resource in the same role shows when the authorizer has seen it.
	rules = append([]rbacv1.PolicyRule{{Verbs: []string{"get"}, APIGroups: []string{""}, Resources: []string{name}}}, rules...)
	if err := c.bind(ctx, user, namespace, name, rules); err != nil {
		return fmt.Errorf("grant rights to %s: %w", user.Name, err)
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:               user.Name,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "get", Resource: name},
	}}
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, startLimit, true, func(ctx context.Context) (bool, error) {
		answer, err := c.Client.AuthorizationV1().SubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		return err == nil && answer.Status.Allowed, err
	})
}

func (c *Cluster) bind(ctx context.Context, user User, namespace, name string, rules []rbacv1.PolicyRule) error {
	rbac, create := c.Client.RbacV1(), metav1.CreateOptions{}
	if _, err := rbac.ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: named(name), Rules: rules}, create); err != nil {
		return err
	}
	role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: name}
	var err error
	if namespace == "" {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: named(name), RoleRef: role, Subjects: user.Subject()}
		_, err = rbac.ClusterRoleBindings().Create(ctx, binding, create)
	} else {
		binding := &rbacv1.RoleBinding{ObjectMeta: named(name), RoleRef: role, Subjects: user.Subject()}
		_, err = rbac.RoleBindings(namespace).Create(ctx, binding, create)
	}
	return err
}

package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"berth.dev/berth/internal/parallel"
)

const (
	fieldManager = "berth"
	listPage     = 200
)

// ErrChanged is a write to an inventory that someone else has changed since it was read.
var ErrChanged = errors.New("the inventory was changed by another run")

// Store reads and writes inventories.
type Store struct {
	secrets func(namespace string) SecretClient
}

// SecretClient is the part of client-go's SecretInterface that a store uses.
type SecretClient interface {
	Get(ctx context.Context, name string, opts metav1.GetOptions) (*corev1.Secret, error)
	List(ctx context.Context, opts metav1.ListOptions) (*corev1.SecretList, error)
	Create(ctx context.Context, secret *corev1.Secret, opts metav1.CreateOptions) (*corev1.Secret, error)
	Update(ctx context.Context, secret *corev1.Secret, opts metav1.UpdateOptions) (*corev1.Secret, error)
	Delete(ctx context.Context, name string, opts metav1.DeleteOptions) error
}

// NewStore returns a store on the given client, such as a clientset's CoreV1().
func NewStore[C SecretClient](core interface{ Secrets(namespace string) C }) *Store {
	return &Store{secrets: func(namespace string) SecretClient { return core.Secrets(namespace) }}
}

// Get returns an instance's inventory. For an instance that has none it returns
// an empty one, of which Exists is false.
func (s *Store) Get(ctx context.Context, namespace, name string) (*Record, error) {
	record, err := s.getHead(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return s.withContents(ctx, record)
}

// getHead is Get without the contents, which are costly to poll for.
func (s *Store) getHead(ctx context.Context, namespace, name string) (*Record, error) {
	secret, err := s.secrets(namespace).Get(ctx, SecretName(name), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &Record{Name: name, Namespace: namespace}, nil
	}
	if err != nil {
		return nil, err
	}
	record, err := decodeSecret(secret)
	return record, unusable(namespace, name, err)
}

// withContents completes an inventory. It returns a later one if a run has replaced
// the parts meanwhile.
func (s *Store) withContents(ctx context.Context, record *Record) (*Record, error) {
	for record.Exists() {
		var err error
		if record.stored.parts != nil {
			record.stored.packed, err = s.readBlob(ctx, record, *record.stored.parts)
		}
		if err == nil {
			return record, unusable(record.Namespace, record.Name, unpack(record.stored.packed, &record.Contents))
		}
		if !apierrors.IsNotFound(err) {
			return nil, err
		}
		later, laterErr := s.getHead(ctx, record.Namespace, record.Name)
		if laterErr != nil {
			return nil, laterErr
		}
		if later.stored.meta.ResourceVersion == record.stored.meta.ResourceVersion {
			return nil, unusable(record.Namespace, record.Name, err)
		}
		record = later
	}
	return record, nil
}

func unusable(namespace, name string, err error) error {
	switch {
	case err == nil:
		return nil
	case !errors.As(err, new(*NewerFormatError)) && !errors.As(err, new(foreignSecretError)):
		err = fmt.Errorf("%w; restore it from a backup, or delete it and apply again, which takes the input's objects back", err)
	}
	return fmt.Errorf("cannot use the inventory in Secret %s/%s: %w", namespace, SecretName(name), err)
}

// Listed is one instance of a list. One inventory that cannot be read does not
// hide the others: it has Err set, and only its names in Record.
type Listed struct {
	Record *Record
	Err    error
}

// List returns the inventories of a namespace, or of all when it is empty, in the
// order of namespace and name. A bundle, if named, keeps only its members.
func (s *Store) List(ctx context.Context, namespace, bundle string) ([]Listed, error) {
	wanted := labels.Set{recordLabel: "instance"}
	if bundle != "" {
		wanted[bundleLabel] = bundle
	}
	selector, err := labels.ValidatedSelectorFromSet(wanted)
	if err != nil {
		return nil, err
	}
	var secrets []corev1.Secret
	for opts := (metav1.ListOptions{LabelSelector: selector.String(), Limit: listPage}); ; {
		page, err := s.secrets(namespace).List(ctx, opts)
		if err != nil {
			return nil, err
		}
		for _, secret := range page.Items {
			if secret.Type == instanceType {
				secrets = append(secrets, secret)
			}
		}
		if opts.Continue = page.Continue; opts.Continue == "" {
			break
		}
	}
	listed, _ := parallel.Map(secrets, func(secret corev1.Secret) (Listed, error) { return s.open(ctx, &secret), nil })
	return slices.DeleteFunc(listed, func(l Listed) bool { return l.Err == nil && !l.Record.Exists() }), nil
}

func (s *Store) open(ctx context.Context, secret *corev1.Secret) Listed {
	record, err := decodeSecret(secret)
	if err = unusable(secret.Namespace, InstanceName(secret.Name), err); err == nil {
		record, err = s.withContents(ctx, record)
	}
	if err != nil {
		record = &Record{Name: InstanceName(secret.Name), Namespace: secret.Namespace, Bundle: secret.Labels[bundleLabel]}
	}
	return Listed{Record: record, Err: err}
}

// Amend stores an inventory for a run that changed no object, and returns
// ErrChanged if another run has. It takes no lock unless it must write parts.
func (s *Store) Amend(ctx context.Context, record *Record) error {
	err := s.newLease(ctx, record, "a run that is recording its verdict").Release(ctx, record)
	if errors.Is(err, ErrLockLost) {
		return ErrChanged
	}
	return err
}

// swap writes the Secret if it is still the version that the inventory came from.
func (s *Store) swap(ctx context.Context, record *Record) error {
	secret, err := encodeSecret(record)
	if err != nil {
		return err
	}
	client := s.secrets(record.Namespace)
	var written *corev1.Secret
	if record.Exists() {
		written, err = client.Update(ctx, secret, metav1.UpdateOptions{FieldManager: fieldManager})
	} else {
		written, err = client.Create(ctx, secret, metav1.CreateOptions{FieldManager: fieldManager})
	}
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || record.Exists() && apierrors.IsNotFound(err) {
		return ErrChanged
	}
	if err == nil {
		record.stored.meta = written.ObjectMeta
	}
	return err
}

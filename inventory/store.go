package inventory

import (
	"context"
	"errors"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	fieldManager = "berth"
	listPage     = 200
)

// ErrChanged is a write to a record that someone else has changed since it was read.
var ErrChanged = errors.New("the record was changed by another run")

// Store reads and writes records.
type Store struct {
	secrets corev1client.SecretsGetter
}

// NewStore returns a store on the given client, such as a clientset's CoreV1().
func NewStore(secrets corev1client.SecretsGetter) *Store {
	return &Store{secrets: secrets}
}

// Get returns an instance's record. For an instance that has none it returns
// an empty one, of which Exists is false.
func (s *Store) Get(ctx context.Context, namespace, name string) (*Record, error) {
	for lastVersion := ""; ; {
		secret, err := s.secrets.Secrets(namespace).Get(ctx, SecretName(name), metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return &Record{Name: name, Namespace: namespace}, nil
		}
		if err != nil {
			return nil, err
		}
		record, err := s.open(ctx, secret)
		// A missing part may have been replaced between the two reads.
		if !apierrors.IsNotFound(err) || secret.ResourceVersion == lastVersion {
			return record, err
		}
		lastVersion = secret.ResourceVersion
	}
}

func (s *Store) open(ctx context.Context, secret *corev1.Secret) (*Record, error) {
	record, err := decodeSecret(secret)
	if err == nil && record.stored.parts != nil {
		var data []byte
		if data, err = s.readBlob(ctx, record, *record.stored.parts); err == nil {
			err = unpack(data, &record.Contents)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use the record in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return record, nil
}

// Listed is one instance of a list. One record that cannot be read does not
// hide the others: it has Err set, and only its names in Record.
type Listed struct {
	Record *Record
	Err    error
}

// List returns the records of a namespace, or of all when it is empty, in the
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
		page, err := s.secrets.Secrets(namespace).List(ctx, opts)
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
	listed := make([]Listed, len(secrets))
	var opening sync.WaitGroup
	for i := range secrets {
		opening.Go(func() {
			secret := &secrets[i]
			record, err := s.open(ctx, secret)
			if err != nil {
				record = &Record{Name: instanceName(secret), Namespace: secret.Namespace, Bundle: secret.Labels[bundleLabel]}
			}
			listed[i] = Listed{Record: record, Err: err}
		})
	}
	opening.Wait()
	return listed, nil
}

// Amend stores changes to a record's revisions without taking the lock. It is
// for a run that changed nothing, and returns ErrChanged if another has.
func (s *Store) Amend(ctx context.Context, record *Record) error {
	if record.stored.parts == nil {
		inline, err := pack(record.Contents)
		if err != nil {
			return err
		}
		record.stored.inline = inline
	}
	return s.swap(ctx, record)
}

// swap writes the Secret if it is still the version that the record came from.
func (s *Store) swap(ctx context.Context, record *Record) error {
	secret, err := encodeSecret(record)
	if err != nil {
		return err
	}
	client := s.secrets.Secrets(record.Namespace)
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

package inventory

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "sigs.k8s.io/json"
)

const (
	// Format is the version of the stored form that this package writes.
	Format = 1
	// Selector selects the Secrets that are inventories.
	Selector = recordLabel + "=instance"
	// OtherSecrets selects the Secrets that are neither inventories nor their parts.
	OtherSecrets = "!" + recordLabel

	namePrefix   = "berth."
	instanceType = "berth.dev/instance"
	partType     = "berth.dev/part"

	// These labels differ from those on deployed objects, so that a list of an
	// instance's Secrets does not carry its inventory along.
	recordLabel = "berth.dev/record"
	partLabel   = "berth.dev/part-of"
	bundleLabel = "berth.dev/bundle"

	formatKey   = "format"
	headKey     = "record"
	contentsKey = "contents"
	lockKey     = "lock"
	partKey     = "part"

	// maxUnpacked bounds what a damaged or planted Secret can make berth allocate.
	maxUnpacked = 512 << 20
)

var errTooLarge = errors.New("it is larger than the 512 MiB that an inventory may hold; split the instance")

// storedState is what a write needs to know about the Secret it replaces.
type storedState struct {
	meta metav1.ObjectMeta
	// packed are the contents, which are in the Secret itself unless parts is set.
	packed []byte
	parts  *Blob
	// loose are blobs that may exist and that nothing needs.
	loose []Blob
}

// head is the small part of an inventory, which is stored as plain JSON.
type head struct {
	*Record

	ContentParts *Blob  `json:"contentParts,omitempty"`
	Loose        []Blob `json:"loose,omitempty"`
}

// NewerFormatError is an inventory that a later berth wrote.
type NewerFormatError struct{ Found int }

func (e *NewerFormatError) Error() string {
	return fmt.Sprintf("it has format %d and this berth knows up to %d; upgrade berth", e.Found, Format)
}

// foreignSecretError is the type of a Secret that only has an inventory's name.
type foreignSecretError corev1.SecretType

func (e foreignSecretError) Error() string {
	return fmt.Sprintf("it has type %q, so it is not berth's; choose another instance name", string(e))
}

// SecretName returns the name of the Secret that holds an instance's inventory.
func SecretName(instance string) string { return namePrefix + instance }

// InstanceName is the reverse of [SecretName].
func InstanceName(secret string) string { return strings.TrimPrefix(secret, namePrefix) }

func encodeSecret(r *Record) (*corev1.Secret, error) {
	headJSON, err := json.Marshal(head{Record: r, ContentParts: r.stored.parts, Loose: r.stored.loose})
	if err != nil {
		return nil, err
	}
	secret := &corev1.Secret{
		// What others have put on the Secret, such as a backup label, stays.
		ObjectMeta: *r.stored.meta.DeepCopy(),
		Type:       instanceType,
		Data:       map[string][]byte{formatKey: []byte(strconv.Itoa(Format)), headKey: headJSON},
	}
	secret.Name, secret.Namespace = SecretName(r.Name), r.Namespace
	secret.ManagedFields = nil
	metav1.SetMetaDataLabel(&secret.ObjectMeta, recordLabel, "instance")
	delete(secret.Labels, bundleLabel)
	if r.Bundle != "" {
		secret.Labels[bundleLabel] = r.Bundle
	}
	if r.stored.parts == nil {
		secret.Data[contentsKey] = r.stored.packed
	}
	if r.Lock != nil {
		secret.Data[lockKey], err = json.Marshal(r.Lock)
	}
	return secret, err
}

// decodeSecret reads everything but the contents.
func decodeSecret(secret *corev1.Secret) (*Record, error) {
	if secret.Type != instanceType {
		return nil, foreignSecretError(secret.Type)
	}
	format, err := strconv.Atoi(string(secret.Data[formatKey]))
	if err != nil || format < 1 {
		return nil, errors.New("it names no format")
	}
	if format > Format {
		return nil, &NewerFormatError{Found: format}
	}
	record := &Record{Name: InstanceName(secret.Name), Namespace: secret.Namespace}
	stored := head{Record: record}
	if err := json.Unmarshal(secret.Data[headKey], &stored); err != nil {
		return nil, fmt.Errorf("key %s: %w", headKey, err)
	}
	if record.Latest() == nil {
		return nil, fmt.Errorf("key %s lists no revision", headKey)
	}
	if lock, ok := secret.Data[lockKey]; ok {
		if err := json.Unmarshal(lock, &record.Lock); err != nil {
			return nil, fmt.Errorf("key %s: %w", lockKey, err)
		}
	}
	record.stored = storedState{meta: secret.ObjectMeta, packed: secret.Data[contentsKey], parts: stored.ContentParts, loose: stored.Loose}
	return record, nil
}

func pack[T any](value T) ([]byte, error) {
	plain, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if len(plain) > maxUnpacked {
		return nil, errTooLarge
	}
	var packed bytes.Buffer
	zipper, err := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	if err != nil {
		return nil, err
	}
	_, err = zipper.Write(plain)
	err = errors.Join(err, zipper.Close())
	return packed.Bytes(), err
}

func unpack[T any](packed []byte, into *T) error {
	unzipper, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	// Reading to the end is what makes gzip check its checksum.
	plain, err := io.ReadAll(io.LimitReader(unzipper, maxUnpacked+1))
	if err != nil {
		return err
	}
	if len(plain) > maxUnpacked {
		return errTooLarge
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(plain, into)
}

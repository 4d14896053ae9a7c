package inventory

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"
)

const (
	// partSize is below the 1 MiB that a Secret may hold.
	partSize = 900 << 10
	// partsAtOnce keeps a large blob from filling the link.
	partsAtOnce = 4
	maxParts    = 1000
)

// Blob names packed data that is split over Secrets. Its ID is random: a name
// can be seen by those who may not read Secrets, and a hash would let them
// test guesses at the content.
type Blob struct {
	ID    string `json:"id"`
	Parts int    `json:"parts"`
}

func newBlob(data []byte) Blob {
	return Blob{ID: rand.String(10), Parts: (len(data) + partSize - 1) / partSize}
}

// eachPart calls do with the index and Secret name of every part.
func (b Blob) eachPart(ctx context.Context, r *Record, do func(ctx context.Context, index int, name string) error) error {
	if b.Parts < 0 || b.Parts > maxParts {
		return fmt.Errorf("%d parts are more than the %d that an inventory may have", b.Parts, maxParts)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(partsAtOnce)
	for index := range b.Parts {
		group.Go(func() error { return do(ctx, index, fmt.Sprintf("%s.%s-%d", SecretName(r.Name), b.ID, index)) })
	}
	return group.Wait()
}

func (l *Lease) writeBlob(ctx context.Context, blob Blob, data []byte) error {
	chunks, r := slices.Collect(slices.Chunk(data, partSize)), l.record
	return blob.eachPart(ctx, r, func(ctx context.Context, index int, name string) error {
		// After a lapse the record may be gone, and nothing would list the part.
		if err := l.EnsureHeld(ctx); err != nil {
			return err
		}
		_, err := l.store.secrets(r.Namespace).Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{recordLabel: "part", partLabel: r.Name}},
			Type:       partType,
			Immutable:  new(true),
			Data:       map[string][]byte{partKey: chunks[index]},
		}, metav1.CreateOptions{FieldManager: fieldManager})
		if apierrors.IsAlreadyExists(err) {
			// The name is this run's own, so an earlier try got through.
			return nil
		}
		return err
	})
}

func (s *Store) readBlob(ctx context.Context, r *Record, blob Blob) ([]byte, error) {
	chunks := make([][]byte, min(max(blob.Parts, 0), maxParts))
	err := blob.eachPart(ctx, r, func(ctx context.Context, index int, name string) error {
		part, err := s.secrets(r.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err == nil {
			chunks[index] = part.Data[partKey]
		}
		return err
	})
	return bytes.Join(chunks, nil), err
}

func (s *Store) deleteBlobs(ctx context.Context, r *Record, blobs []Blob) error {
	var group errgroup.Group
	group.SetLimit(KeptRevisions)
	for _, blob := range blobs {
		group.Go(func() error {
			return blob.eachPart(ctx, r, func(ctx context.Context, _ int, name string) error {
				return ignoreNotFound(s.secrets(r.Namespace).Delete(ctx, name, metav1.DeleteOptions{}))
			})
		})
	}
	return group.Wait()
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

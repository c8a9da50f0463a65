package datastore

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/protobuf/proto"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
)

const bootstrapKey = "/bootstrap/stand-in"

// SaveBootstrap stores the cluster's keys in etcd, sealed with the server password, unless they are there.
func (e *Etcd) SaveBootstrap(ctx context.Context, password string, data []byte) error {
	box, err := newBox(password)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	_, err = e.client.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(bootstrapKey), "=", 0)).
		Then(clientv3.OpPut(bootstrapKey, string(box.Seal(nil, nil, data, nil)))).
		Commit()
	return err
}

// ReadBootstrap takes the cluster's keys from a stopped member's file, so it needs no quorum.
// It returns nothing if they were never stored.
func ReadBootstrap(s *config.Settings, password string) ([]byte, error) {
	db, err := bbolt.Open(filepath.Join(dataDir(s), "member", "snap", "db"), 0o600, &bbolt.Options{ReadOnly: true, Timeout: 10 * time.Second})
	if err != nil {
		return nil, err
	}
	defer func() { _ = db.Close() }()
	var sealed []byte
	err = db.View(func(tx *bbolt.Tx) error {
		revisions := tx.Bucket([]byte("key"))
		if revisions == nil {
			return nil
		}
		cursor := revisions.Cursor()
		for revision, record := cursor.First(); revision != nil && sealed == nil; revision, record = cursor.Next() {
			var pair mvccpb.KeyValue
			if err := proto.Unmarshal(record, &pair); err != nil {
				return err
			}
			if string(pair.Key) == bootstrapKey {
				sealed = bytes.Clone(pair.Value)
			}
		}
		return nil
	})
	if err != nil || sealed == nil {
		return nil, err
	}
	box, err := newBox(password)
	if err != nil {
		return nil, err
	}
	data, err := box.Open(nil, nil, sealed, nil)
	if err != nil {
		return nil, errors.New("bootstrap data already found and encrypted with different token")
	}
	return data, nil
}

func newBox(password string) (cipher.AEAD, error) {
	key := sha256.Sum256([]byte(password))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

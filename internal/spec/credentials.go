package spec

import "reflect"

// Unknown stands for a secret that a preview doesn't know yet.
const Unknown = "[unknown]"

// IsRead reports whether the value is the secret itself, and so can be checked.
func (c Credential) IsRead() bool { return c.Value != "" && c.Value != Encrypted && c.Value != Unknown }

// WithCredentials returns a copy of the site in which each credential that is set has gone through read.
func (s Site) WithCredentials(read func(Path, Credential) Credential) Site {
	copyCredentials("", reflect.ValueOf(&s).Elem(), read)
	return s
}

// copyCredentials gives v its own copy of all that it points at, and reads the credentials in that.
func copyCredentials(at Path, v reflect.Value, read func(Path, Credential) Credential) {
	if v.IsZero() {
		return
	}
	if credential, is := v.Addr().Interface().(*Credential); is {
		*credential = read(at, *credential)
		return
	}
	copyOf := func(at Path, original reflect.Value) reflect.Value {
		own := reflect.New(original.Type()).Elem()
		own.Set(original)
		copyCredentials(at, own, read)
		return own
	}
	switch v.Kind() {
	case reflect.Struct:
		for key, field := range Fields(v.Type()) {
			copyCredentials(at.Key(key), v.FieldByIndex(field.Index), read)
		}
	case reflect.Pointer:
		v.Set(copyOf(at, v.Elem()).Addr())
	case reflect.Map:
		own := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			own.SetMapIndex(key, copyOf(at.Key(key.String()), value))
		}
		v.Set(own)
	case reflect.Slice:
		own := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
		for i := range v.Len() {
			own.Index(i).Set(copyOf(at.Index(i), v.Index(i)))
		}
		v.Set(own)
	}
}

//go:build go1.22

package replay

import (
	"bytes"
	"context"
	"encoding"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"sync"
	"time"
)

// newResponse is set by http.go, which is here only if some call needs it.
var newResponse func(d *decoder, o object) any

// standard builds the values of the standard library that are not written field by field, and reports whether v is one.
func (d *decoder) standard(v reflect.Value, o object) bool {
	set := func(value any) { v.Set(reflect.ValueOf(value)) }
	switch {
	case o["$text"] != nil:
		return d.fromText(v, o)
	case o["$reflect"] != nil:
		if t := d.typeNamed(o["$reflect"].(string)); t != nil {
			set(t)
		}
	case o["$input"] != nil:
		set(d.input(text(o["$input"])))
	case o["$output"] != nil:
		set(d.output())
	case o["$body"] != nil:
		b := d.allocate(reflect.TypeFor[body]()).Addr().Interface().(*body)
		b.content.Reset([]byte(text(o["$body"])))
		set(b)
	case o["$response"] != nil:
		set(newResponse(d, o))
	case o["$context"] != nil:
		set(context.Background())
		anyType := reflect.TypeFor[any]()
		d.entries(o["$context"].(object), anyType, anyType, func(key, value reflect.Value) {
			if !key.IsNil() {
				set(context.WithValue(v.Interface().(context.Context), key.Interface(), value.Interface()))
			}
		})
	case v.Kind() != reflect.Struct:
		return false
	default:
		return d.standardStruct(v, o)
	}
	return true
}

func (d *decoder) standardStruct(v reflect.Value, o object) bool {
	switch v.Type() {
	case valueType:
		if inner := d.typed(o); inner.IsValid() {
			v.Set(reflect.ValueOf(inner))
		}
	case syncMapType:
		m, anyType := v.Addr().Interface().(*sync.Map), reflect.TypeFor[any]()
		d.parts = append(d.parts, &syncMapPart{m: m})
		d.entries(o, anyType, anyType, func(key, value reflect.Value) { m.Store(key.Interface(), value.Interface()) })
	case poolType:
		if o["$pool"] != nil {
			pool := v.Addr().Interface().(*sync.Pool)
			pool.New = d.maker(o["$pool"].(object))
			pool.Put(pool.New())
		}
	default:
		pointer, ok := atomicTarget(v)
		if ok {
			d.decode(pointer, o["v"])
		}
		return ok
	}
	return true
}

// maker returns a function that builds a new value from the same data each time.
func (f *File) maker(data object) func() any {
	return func() (made any) {
		f.making.Lock()
		defer f.making.Unlock()
		f.decodeAll(data, func(key string) reflect.Value {
			if key != "made" {
				return reflect.Value{}
			}
			return reflect.ValueOf(&made).Elem()
		})
		return made
	}
}

func (d *decoder) fromText(v reflect.Value, o object) bool {
	written := o["$text"].(string)
	switch target := v.Addr().Interface().(type) {
	case **regexp.Regexp:
		key := written + "\x00" + strconv.FormatBool(o["longest"] != nil)
		if d.patterns[key] == nil {
			d.patterns[key] = regexp.MustCompile(written)
			if o["longest"] != nil {
				d.patterns[key].Longest()
			}
		}
		*target = d.patterns[key]
	case **time.Location:
		*target = d.zone(written, 0)
	case *time.Time:
		t := must(time.Parse(time.RFC3339Nano, written))
		_, offset := t.Zone()
		name, _ := o["zone"].(string)
		*target = t.In(d.zone(name, offset))
	case encoding.TextUnmarshaler:
		must(0, target.UnmarshalText([]byte(written)))
	default:
		return false // it is a pointer to one of those above
	}
	return true
}

func (f *File) zone(name string, offset int) *time.Location {
	key := name + "\x00" + strconv.Itoa(offset)
	if f.zones[key] == nil {
		zone, err := time.LoadLocation(name)
		if err != nil || name == "" {
			zone = time.FixedZone(name, offset)
		}
		f.zones[key] = zone
	}
	return f.zones[key]
}

// body stands in for the body of a request. Like a real one, it can only be read and closed.
type body struct{ content bytes.Reader }

func (b *body) Read(p []byte) (int, error) { return b.content.Read(p) }
func (b *body) Close() error               { return nil }

// A file's stand-in is a real file, so that reading and writing it cost what they did.

func (d *decoder) input(content string) *os.File {
	if d.inputs[content] == "" {
		d.inputs[content] = d.newPath()
		must(0, os.WriteFile(d.inputs[content], []byte(content), 0o600))
	}
	return d.open(d.inputs[content], os.O_RDONLY)
}

func (d *decoder) output() *os.File {
	if !d.KeepOutput {
		return d.open(os.DevNull, os.O_WRONLY)
	}
	path := d.newPath()
	d.outputs = append(d.outputs, func() []byte { return must(os.ReadFile(path)) })
	return d.open(path, os.O_WRONLY|os.O_CREATE)
}

func (f *File) newPath() string {
	if f.dir == "" {
		f.dir = f.tb.TempDir()
	}
	f.paths++
	return filepath.Join(f.dir, strconv.Itoa(f.paths))
}

func (d *decoder) open(path string, flag int) *os.File {
	p := &filePart{file: must(os.OpenFile(path, flag, 0o600)), flag: flag}
	d.parts, d.size = append(d.parts, p), d.size+manyBytes/mostFiles
	d.tb.Cleanup(func() { _ = p.file.Close() }) // the function may have closed it
	return p.file
}

type filePart struct {
	file *os.File
	flag int
}

func (p *filePart) save() {}

func (p *filePart) changed() bool {
	offset, err := p.file.Seek(0, io.SeekCurrent)
	return offset != 0 || err != nil
}

func (p *filePart) restore() {
	if _, err := p.file.Seek(0, io.SeekStart); err != nil {
		*p.file = *must(os.OpenFile(p.file.Name(), p.flag, 0o600))
	}
}

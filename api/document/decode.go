package document

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	strictjson "sigs.k8s.io/json"

	"joiner.dev/joiner/api/quantity"
	"joiner.dev/joiner/api/suggest"
)

// Decode fills a struct. It refuses unknown fields, duplicate keys, values of the wrong type, and
// quantities that are negative or beyond reason. Fields under the top-level "status" may be unknown,
// since newer programs write them and people do not.
//
// It returns the fields whose key or text holds a ${VAR}, for the caller to judge.
func (v Value) Decode(into any) (variables []Value, err error) {
	var check func(field Value) error
	check = func(field Value) error {
		text, _ := field.data.(string)
		items, _ := field.data.([]any)
		switch {
		case len(items) > maxItems:
			return field.Errorf("longer than the limit of %d items", maxItems)
		case strings.Contains(field.Path.Last(), duplicateMark):
			return field.Errorf("duplicate key")
		case findVariable(field.Path.Last()) != "" || findVariable(text) != "":
			variables = append(variables, field)
		}
		// The library takes a negative quantity, and needs minutes for one with a huge exponent.
		if number := field.Text(); number != "" && strings.Trim(number, " 0123456789+-.eEinumkKMGTP") == "" {
			_, err := quantity.Parse(strings.TrimSpace(number))
			if (errors.Is(err, quantity.ErrNegative) || errors.Is(err, quantity.ErrOutOfRange)) && typeAt(into, field.Path[len(v.Path):]) == quantityType {
				return field.Errorf("%v", err)
			}
		}
		for member := range field.Members() {
			if err := check(member); err != nil {
				return err
			}
		}
		return nil
	}
	if err := check(v); err != nil {
		return nil, err
	}
	return variables, v.unmarshalOrBlame(into)
}

func findVariable(text string) string {
	_, rest, _ := strings.Cut(text, "${")
	if name, _, closed := strings.Cut(rest, "}"); closed && len(name) <= 100 {
		return "${" + name + "}"
	}
	return ""
}

// Unexpanded returns an error if the field's key or text holds a ${VAR}.
func (v Value) Unexpanded() error {
	if name := cmp.Or(findVariable(v.Path.Last()), findVariable(v.Text())); name != "" {
		return v.Errorf("%s was not expanded", name)
	}
	return nil
}

func (v Value) unmarshal(into any) error {
	text, err := json.Marshal(v.data)
	if err != nil {
		return err
	}
	unknown, err := strictjson.UnmarshalStrict(text, into, strictjson.DisallowUnknownFields)
	return errors.Join(append(slices.DeleteFunc(unknown, func(err error) bool {
		field, ok := errors.AsType[strictjson.FieldError](err)
		return v.lenient || ok && strings.HasPrefix(append(slices.Clip(v.Path), field.FieldPath()).String(), "status.")
	}), err)...)
}

// unmarshalOrBlame finds the field at fault by decoding ever smaller parts, since the library does not name it for every error.
func (v Value) unmarshalOrBlame(into any) error {
	if v.unmarshal(into) == nil {
		return nil
	}
	t := typeAt(into, nil)
	fields := fieldsOf(t)
	for member := range v.Members() {
		switch memberType := typeAt(into, Path{member.Path.Last()}); {
		case v.IsList() != (t.Kind() == reflect.Slice):
		case memberType != nil:
			if err := member.unmarshalOrBlame(reflect.New(memberType).Interface()); err != nil {
				return err
			}
		case len(fields) > 0 && !v.lenient && (len(v.Path) == 0 || v.Path[0] != "status"):
			return member.Errorf("unknown field%s", suggest.Hint(member.Path.Last(), slices.Collect(maps.Keys(fields))))
		}
	}
	found, _ := json.Marshal(v.data)
	return cmp.Or(v.Unexpanded(), v.Errorf("expected %s, found %.60s", describe(t), cmp.Or(string(found), v.Text())))
}

var quantityType = reflect.TypeFor[resource.Quantity]()

func describe(t reflect.Type) string {
	if t == quantityType {
		return "a quantity such as 500m or 2Gi"
	}
	if t.Kind() == reflect.Struct && len(fieldsOf(t)) == 0 {
		return "a value of type " + t.Name()
	}
	return cmp.Or(map[reflect.Kind]string{
		reflect.String: "text in quotes", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Map: "a map", reflect.Struct: "a map",
		reflect.Float64: "a number", reflect.Int32: "a whole number of at most 32 bits",
	}[t.Kind()], "a whole number")
}

// typeAt returns the type, without pointers, of the field that a path leads to, or nil if there is none.
func typeAt(root any, path Path) reflect.Type {
	t := reflect.TypeOf(root)
	for t != nil && (t.Kind() == reflect.Pointer || len(path) > 0) {
		switch t.Kind() {
		case reflect.Pointer:
			t = t.Elem()
		case reflect.Map, reflect.Slice:
			t, path = t.Elem(), path[1:]
		default:
			t, path = fieldsOf(t)[path[0]], path[1:]
		}
	}
	return t
}

// fieldsOf returns a struct's fields by their JSON names, and none for a type that decodes itself.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	if t.Kind() != reflect.Struct || reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()) {
		return fields
	}
	for field := range t.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field.Type
		} else if field.Anonymous {
			maps.Copy(fields, fieldsOf(field.Type))
		}
	}
	return fields
}

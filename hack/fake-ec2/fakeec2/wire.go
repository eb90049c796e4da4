package fakeec2

import (
	"fmt"
	"html"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// apiError is an error as AWS reports it.
type apiError struct {
	status        int
	code, message string
}

func reject(code, format string, args ...any) *apiError {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// Form is a query-protocol request as a tree: A.1.B=x is Get("A.1.B"), or List("A")[0].Get("B").
type Form struct {
	value    string
	children map[string]*Form
}

func parseForm(values url.Values) *Form {
	root := &Form{}
	for key := range values {
		node := root
		for name := range strings.SplitSeq(key, ".") {
			if node.children == nil {
				node.children = map[string]*Form{}
			}
			if node.children[name] == nil {
				node.children[name] = &Form{}
			}
			node = node.children[name]
		}
		node.value = values.Get(key)
	}
	return root
}

func (f *Form) at(path string) *Form {
	for name := range strings.SplitSeq(path, ".") {
		if f = f.children[name]; f == nil {
			return &Form{}
		}
	}
	return f
}

// Get returns nothing for a parameter that was not sent.
func (f *Form) Get(path string) string { return f.at(path).value }

// List returns the numbered members.
func (f *Form) List(path string) (members []*Form) {
	children := f.at(path).children
	for n := 1; children[strconv.Itoa(n)] != nil; n++ {
		members = append(members, children[strconv.Itoa(n)])
	}
	return members
}

func (f *Form) texts(path string) (texts []string) {
	for _, member := range f.List(path) {
		texts = append(texts, member.value)
	}
	return texts
}

func (f *Form) number(path string) int {
	number, _ := strconv.Atoi(f.Get(path))
	return number
}

func (f *Form) pairs(path string) map[string]string {
	pairs := map[string]string{}
	for _, pair := range f.List(path) {
		pairs[pair.Get("Key")] = pair.Get("Value")
	}
	return pairs
}

// Tags returns the tags that the request's specifications give a kind of resource.
func (f *Form) Tags(kind string) map[string]string {
	for _, specification := range f.List("TagSpecification") {
		if specification.Get("ResourceType") == kind {
			return specification.pairs("Tag")
		}
	}
	return nil
}

// markup is XML that is already escaped.
type markup string

// element nests the children under a path such as a/b.
func element(path string, children ...markup) markup {
	names := strings.Split(path, "/")
	var out strings.Builder
	for _, name := range names {
		out.WriteString("<" + name + ">")
	}
	for _, child := range children {
		out.WriteString(string(child))
	}
	for _, name := range slices.Backward(names) {
		out.WriteString("</" + name + ">")
	}
	return markup(out.String())
}

// leaf leaves out an empty text.
func leaf[V ~string | int | int64 | float64 | bool](path string, value V) markup {
	if text := fmt.Sprint(value); text != "" {
		return element(path, markup(html.EscapeString(text)))
	}
	return ""
}

func item(children ...markup) markup { return element("item", children...) }

func set(path string, values ...string) markup {
	var items []markup
	for _, value := range values {
		items = append(items, leaf("item", value))
	}
	return element(path, items...)
}

func tagSet(tags map[string]string) markup {
	var items []markup
	for _, key := range slices.Sorted(maps.Keys(tags)) {
		items = append(items, item(leaf("key", key), leaf("value", tags[key])))
	}
	return element("tagSet", items...)
}

// row is one resource in a listing, with the fields that filters may name.
type row struct {
	fields, tags map[string]string
	hidden       bool
	render       func() markup
}

// listing filters and pages rows. A token is a position among all rows, so a page skips none when
// others change their state.
func (s *Server) listing(f *Form, name string, pageLimit int, rows []row) (markup, *apiError) {
	values := 0
	for _, filter := range f.List("Filter") {
		values += len(filter.texts("Value"))
	}
	if values > 200 {
		return "", reject("FilterLimitExceeded", "The maximum number of filter values specified on a single call is 200")
	}
	size := min(pageLimit, s.options.PageSize)
	if asked := f.number("MaxResults"); asked > pageLimit {
		return "", reject("InvalidParameterValue", "MaxResults must be at most %d", pageLimit)
	} else if asked > 0 {
		size = min(size, asked)
	}
	var items []markup
	for at := max(0, f.number("NextToken")); at < len(rows); at++ {
		if len(items) == size {
			return element(name, items...) + leaf("nextToken", at), nil
		}
		matches, err := rows[at].matches(f.List("Filter"))
		if err != nil {
			return "", err
		}
		if matches && !rows[at].hidden {
			items = append(items, item(rows[at].render()))
		}
	}
	return element(name, items...), nil
}

func (r row) matches(filters []*Form) (bool, *apiError) {
	for _, filter := range filters {
		name := filter.Get("Name")
		var have []string
		if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
			if value, tagged := r.tags[key]; tagged {
				have = []string{value}
			}
		} else if value, known := r.fields[name]; known {
			have = []string{value}
		} else if name == "tag-key" {
			have = slices.Collect(maps.Keys(r.tags))
		} else {
			return false, reject("InvalidParameterValue", "The filter '%s' is invalid", name)
		}
		if !slices.ContainsFunc(filter.texts("Value"), func(pattern string) bool { return slices.ContainsFunc(have, glob(pattern)) }) {
			return false, nil
		}
	}
	return true, nil
}

func glob(pattern string) func(string) bool {
	if !strings.ContainsAny(pattern, "*?") {
		return func(text string) bool { return text == pattern }
	}
	return regexp.MustCompile("^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(strings.ToValidUTF8(pattern, ""))) + "$").MatchString
}

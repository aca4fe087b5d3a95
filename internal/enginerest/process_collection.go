package enginerest

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"time"
)

// JavaDate is the class of the elements that a collection's JSON holds as milliseconds since 1970.
const JavaDate = "java.util.Date"

// standardCollection matches the type of a Java list, set or map that holds none of an application's own classes.
var standardCollection = regexp.MustCompile(
	`^java\.util\.\w*(?:List|Set|Map)(?:[<>, ]+(?:java\.lang\.\w+|java\.util\.(?:\w*(?:List|Set|Map)|Date)|\[B)?)*$`)

// Collection returns the plain JSON of a standard Java collection that is serialized as JSON. Dates in it are RFC 3339 text.
func (v Value) Collection() (plain json.RawMessage, ok bool) {
	var text string
	if v.Type != "Object" || v.Info.Format != "application/json" || !standardCollection.MatchString(v.Info.ObjectType) ||
		json.Unmarshal(v.Value, &text) != nil || !json.Valid([]byte(text)) {
		return nil, false
	}
	if !strings.HasSuffix(strings.TrimRight(v.Info.ObjectType, "> "), JavaDate) {
		return json.RawMessage(text), true
	}
	tree, err := Tree([]byte(text))
	if err != nil {
		return nil, false
	}
	plain, err = json.Marshal(MapLeaves(tree, func(leaf any) any {
		number, _ := leaf.(json.Number)
		if millis, err := number.Int64(); err == nil {
			return time.UnixMilli(millis).UTC()
		}
		return leaf
	}))
	return plain, err == nil
}

// Tree parses JSON into maps, slices and leaves. Numbers are [json.Number], since a float64 cannot hold every Long.
func Tree(data []byte) (tree any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&tree)
	return tree, err
}

// MapLeaves replaces each leaf of a [Tree], in place.
func MapLeaves(tree any, replace func(leaf any) any) any {
	switch node := tree.(type) {
	case []any:
		for i, item := range node {
			node[i] = MapLeaves(item, replace)
		}
	case map[string]any:
		for key, entry := range node {
			node[key] = MapLeaves(entry, replace)
		}
	default:
		return replace(tree)
	}
	return tree
}

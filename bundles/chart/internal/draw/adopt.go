package draw

import (
	"encoding/base64"
	"errors"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/crypto/bcrypt"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"berth.dev/berth/object"
)

// Adopt renders with the values that Helm drew for its objects, and reports
// whether that gives the same objects. With upgrade set, it is known not to.
func (c *Chart) Adopt(helm []object.Object, upgrade bool) (Result, bool, error) {
	s, err := c.survey(nil)
	if err != nil {
		return Result{}, false, err
	}
	helm = s.inRenderedSections(helm)
	old := fieldsOf(helm, s.unnamed)
	d := &dealer{offered: byKey(s.draws), replaced: map[string]bool{}}
	for _, made := range s.draws {
		if found, ok := s.recoverDraw(made, old); ok && (!upgrade || !made.namesJob()) {
			d.offered[made.Key] = found
		} else {
			d.replaced[made.Key] = slices.ContainsFunc(made.Places, func(place string) bool { return s.shown[place] })
		}
	}
	p, err := c.finish(s, d)
	if err != nil {
		return Result{}, false, err
	}
	memory := Memory{Draws: p.draws, Pins: c.choosePins(s, p, old, upgrade), Unnamed: s.unnamed}
	recovered := slices.DeleteFunc(slices.Collect(maps.Values(d.offered)), func(offer Draw) bool { return !offer.recovered })
	p.Objects, _ = applyPins(c.withRandomFields(p, recovered, s.unnamed), memory)
	return Result{Output: p.Output, Memory: memory}, reflect.DeepEqual(members(p.Objects), members(helm)), nil
}

// inRenderedSections moves each value of a Secret to data or stringData, whichever
// the templates use, so that base64 is never taken for the value itself.
func (s *survey) inRenderedSections(objects []object.Object) []object.Object {
	objects = slices.Clone(objects)
	for place, old := range fieldsOf(objects, s.unnamed) {
		rendered, obj := s.fields[place], &objects[old.object]
		text, isText := old.value.(string)
		if obj.GetKind() != "Secret" || !isText || len(old.path) != 2 || len(rendered.path) != 2 || old.path[0] == rendered.path[0] {
			continue
		}
		from, to, key := old.path[0].(string), rendered.path[0].(string), old.path[1].(string)
		if to == "data" {
			text = base64.StdEncoding.EncodeToString([]byte(text))
		} else if plain, err := base64.StdEncoding.DecodeString(text); err == nil {
			text = string(plain)
		}
		obj.Unstructured = obj.DeepCopy()
		_ = unstructured.SetNestedField(obj.Object, text, to, key)
		section := obj.Object[from].(map[string]any)
		if delete(section, key); len(section) == 0 {
			delete(obj.Object, from)
		}
	}
	return objects
}

// members returns the objects that are no hooks, by identity.
func members(objects []object.Object) map[string]map[string]any {
	objects = slices.DeleteFunc(slices.Clone(objects), func(obj object.Object) bool { return obj.GetAnnotations()[HookAnnotation] != "" })
	byID := map[string]map[string]any{}
	for i, id := range identities(objects, nil) {
		byID[id] = objects[i].Object
	}
	return byID
}

// recoverDraw returns d with the value that old has in its places.
func (s *survey) recoverDraw(d Draw, old fields) (Draw, bool) {
	value, ok := s.recoverPart(d.Parts[0], d.Places, old)
	if !ok {
		return d, false
	}
	d.Parts, d.recovered = append([]string{value}, d.Parts[1:]...), true
	if len(d.Parts) > 1 {
		key, ok := s.recoverPart(d.Parts[1], d.Places, old)
		if d.KeyLost = !ok; ok {
			d.Parts[1] = key
		}
	}
	return d, true
}

// recoverPart prefers a field that holds nothing but the value, and a Secret's.
func (s *survey) recoverPart(part string, places []string, old fields) (string, bool) {
	wanted := spellings(part)
	best, bestRank := "", 0
	for _, place := range places {
		layer, spelled, ok := s.fields[place].find(wanted)
		if !ok || layer >= len(old[place].text) {
			continue
		}
		value, rank := old[place].text[layer], 3
		if text := s.fields[place].text[layer]; text != spelled.text {
			value, rank = s.cutOut(text, spelled.text, value), 1
		}
		if strings.HasPrefix(place, "Secret ") {
			rank++
		}
		if spelled.encoded {
			decoded, _ := base64.StdEncoding.DecodeString(value)
			value = string(decoded)
		}
		if value != "" && rank > bestRank {
			best, bestRank = value, rank
		}
	}
	return best, bestRank > 0
}

// cutOut returns what old has where text has value. It goes by as many of the
// lines before the value as it takes to leave one candidate.
func (s *survey) cutOut(text, value, old string) string {
	before, after, _ := strings.Cut(text, value)
	lines := strings.Split(s.blanker.Replace(before), "\n")
	after, _, _ = strings.Cut(s.blanker.Replace(after), "\n")
	const pemBlock = `-----BEGIN[^-]+-----[^-]+-----END[^-]+-----\n`
	pattern := func(literal string) string {
		return strings.ReplaceAll(regexp.QuoteMeta(literal), blank, "(?:"+pemBlock+"|.+?)")
	}
	capture, end := `(.+?)`, pattern(after)+"$"
	if strings.HasPrefix(value, "-----BEGIN") {
		capture, end = "("+pemBlock+")", ""
	}
	for count := 1; count <= len(lines); count++ {
		start := "^"
		if count == len(lines) && count > 1 {
			start = `\A`
		}
		re, err := regexp.Compile("(?m)" + start + pattern(strings.Join(lines[len(lines)-count:], "\n")) + capture + end)
		if err != nil {
			break
		}
		if found := re.FindAllStringSubmatch(old, 2); len(found) == 0 {
			break
		} else if len(found) == 1 {
			return found[0][1]
		}
	}
	return ""
}

// fits reports whether a call with args could have given a recovered value.
func (d *dealer) fits(offer Draw, args []any) bool {
	value := offer.Parts[0]
	switch offer.Func {
	case "htpasswd":
		hash, ok := strings.CutPrefix(value, args[0].(string)+":")
		return ok && d.hashes(hash, args[1].(string))
	case "bcrypt":
		return d.hashes(value, args[0].(string))
	case "encryptAES":
		plain, err := decrypt(args[0].(string), value)
		return err == nil && plain == args[1]
	case "shuffle":
		return slices.Equal(slices.Sorted(slices.Values([]rune(value))), slices.Sorted(slices.Values([]rune(args[0].(string)))))
	case "randInt":
		n, err := strconv.Atoi(value)
		return err == nil && args[0].(int) <= n && n < args[1].(int)
	}
	return len(offer.Parts) == 1 || certifies(value, args)
}

// hashes reports whether hash is of password. A random password that no object
// shows cannot be recovered, so any hash of Helm's may be of it.
func (d *dealer) hashes(hash, password string) bool {
	if made := d.drawOf(password); made != nil && len(made.Places) == 0 {
		return true
	}
	return bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
}

func decrypt(password, text string) (plain string, err error) {
	// Sprig panics on text that was encrypted with another password.
	defer func() {
		if recover() != nil {
			err = errors.New("wrong password")
		}
	}()
	return sprigFuncs()["decryptAES"].(func(string, string) (string, error))(password, text)
}

package draw

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"sync"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
)

const now = "now"

var (
	// textFuncs give a value that stays good whatever length or alphabet the
	// chart asks for later: a database has it as its password by then.
	textFuncs = []string{"randAlphaNum", "randAlpha", "randNumeric", "randAscii", "randBytes", "uuidv4"}
	// boundFuncs give a value that is good only for the same arguments.
	boundFuncs = []string{
		now, "ago", "randInt", "shuffle", "bcrypt", "htpasswd", "encryptAES", "genPrivateKey", "genCA", "genCAWithKey",
		"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	}

	sprigFuncs = sync.OnceValue(sprig.TxtFuncMap)
)

func isText(name string) bool { return slices.Contains(textFuncs, name) }

// interchangeable reports whether a value of one function can stand for the other's.
func interchangeable(a, b string) bool { return a == b || isText(a) && isText(b) }

// funcs returns replacements for all of Sprig's functions that do not give the
// same result twice.
func (d *dealer) funcs() template.FuncMap {
	funcs := template.FuncMap{enterFunc: d.enter, leaveFunc: d.leave, "keys": sortedKeys, "values": sortedValues}
	for _, name := range slices.Concat(textFuncs, boundFuncs) {
		original := reflect.ValueOf(sprigFuncs()[name])
		// Sprig does not export its type for certificates, so only reflection can
		// make a function that takes or returns one.
		funcs[name] = reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
			return d.call(name, original, args)
		}).Interface()
	}

	// Sprig reads the clock when it is given something that is no time.
	clock := funcs[now].(func() time.Time)
	format := sprigFuncs()["dateInZone"].(func(string, any, string) string)
	inZone := func(layout string, date any, zone string) string {
		switch date.(type) {
		case time.Time, *time.Time, int, int32, int64:
		default:
			date = clock()
		}
		// A drawn time must read the same on a machine in another zone.
		if t, ok := date.(time.Time); ok && zone == "Local" && t.Location() == time.UTC {
			zone = "UTC"
		}
		return format(layout, date, zone)
	}
	funcs["dateInZone"], funcs["date_in_zone"] = inZone, inZone
	funcs["date"] = func(layout string, date any) string { return inZone(layout, date, "Local") }
	funcs["htmlDate"] = func(date any) string { return inZone(time.DateOnly, date, "Local") }
	funcs["htmlDateInZone"] = func(date any, zone string) string { return inZone(time.DateOnly, date, zone) }
	return funcs
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

func toParts(value reflect.Value) []string {
	switch typed := value.Interface().(type) {
	case string:
		return []string{typed}
	case int:
		return []string{strconv.Itoa(typed)}
	case time.Time:
		return []string{typed.UTC().Format(time.RFC3339Nano)}
	}
	return []string{value.FieldByName("Cert").String(), value.FieldByName("Key").String()}
}

// results is the reverse of toParts, for a function of the given type.
func results(function reflect.Type, parts []string) []reflect.Value {
	value := reflect.New(function.Out(0))
	switch typed := value.Interface().(type) {
	case *string:
		*typed = parts[0]
	case *int:
		*typed, _ = strconv.Atoi(parts[0])
	case *time.Time:
		*typed, _ = time.Parse(time.RFC3339Nano, parts[0])
	default:
		value.Elem().FieldByName("Cert").SetString(parts[0])
		value.Elem().FieldByName("Key").SetString(parts[1])
	}
	if function.NumOut() == 1 {
		return []reflect.Value{value.Elem()}
	}
	return []reflect.Value{value.Elem(), reflect.Zero(function.Out(1))}
}

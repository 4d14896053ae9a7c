package draw

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// distinctLength is the length from which a drawn value does not turn up
	// in other text by chance.
	distinctLength = 8
	// maxProbes bounds the renders that look for one draw each.
	maxProbes = 64
	// blank stands for a drawn value in the text around another.
	blank = "\x00"
	// contextMark separates a place from a digest of the text before the value.
	contextMark = "\n"
)

// survey is a pass whose draws have their places.
type survey struct {
	pass
	fields  fields
	unnamed []string
	// shown holds the places in which a draw can be read as it was drawn.
	shown map[string]bool
	// blanker replaces every drawn value in a text by blank.
	blanker *strings.Replacer
}

// survey renders, and finds the places of each draw: by looking for its value,
// or else by changing it and seeing which fields follow.
func (c *Chart) survey(offered map[string]Draw) (*survey, error) {
	p, err := c.run(&dealer{offered: offered})
	s := &survey{pass: p, shown: map[string]bool{}}
	if err != nil || len(p.draws) == 0 {
		return s, err
	}
	altered, ok := c.probe(p, func(Draw) bool { return true })
	if ok && len(altered.Objects) == len(p.Objects) {
		for i, position := range positions(p.Objects) {
			if altered.Objects[i].GetName() != p.Objects[i].GetName() {
				s.unnamed = append(s.unnamed, position)
			}
		}
	}
	s.fields, s.blanker = fieldsOf(p.Objects, s.unnamed), blanker(p.draws)
	places := s.fields.places()
	if ok {
		places = s.fields.differing(fieldsOf(altered.Objects, s.unnamed))
	}
	for i := range s.draws {
		s.draws[i].Places = s.search(s.draws[i], places)
	}
	c.probeHidden(s)
	return s, nil
}

func blanker(draws []Draw) *strings.Replacer {
	var pairs []string
	for _, d := range draws {
		for _, part := range d.Parts {
			if len(part) >= distinctLength {
				for _, s := range spellings(part) {
					pairs = append(pairs, s.text, blank)
				}
			}
		}
	}
	return strings.NewReplacer(pairs...)
}

// search returns those of places that show d. A value within a longer text, such
// as a configuration file, gets further places for the text before it.
func (s *survey) search(d Draw, places []string) []string {
	var found []string
	for _, part := range d.Parts {
		if len(part) < distinctLength {
			continue
		}
		wanted := spellings(part)
		for _, place := range places {
			layer, spelled, ok := s.fields[place].find(wanted)
			if !ok {
				continue
			}
			s.shown[place] = true
			found = append(found, place)
			if before, _, _ := strings.Cut(s.fields[place].text[layer], spelled.text); before != "" {
				lines := strings.Split(s.blanker.Replace(before), "\n")
				for _, count := range []int{1, 2} {
					found = append(found, place+contextMark+Digest(lines[max(0, len(lines)-count):]))
				}
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

// probeHidden finds the places of draws that are short, hashed or cut.
func (c *Chart) probeHidden(s *survey) {
	var hidden []*Draw
	for i := range s.draws {
		if len(s.draws[i].Places) == 0 {
			hidden = append(hidden, &s.draws[i])
		}
	}
	if len(hidden) > 1 {
		// Most are defaults for what the user or a lookup supplied, and go nowhere.
		if all, ok := c.probe(s.pass, func(d Draw) bool { return len(d.Places) == 0 }); ok && all.Digest == s.Digest {
			return
		}
	}
	hidden = hidden[:min(len(hidden), maxProbes)]
	counts := map[string]int{}
	for _, d := range hidden {
		if altered, ok := c.probe(s.pass, func(other Draw) bool { return other.Key == d.Key }); ok && altered.Digest != s.Digest {
			d.Places = s.fields.differing(fieldsOf(altered.Objects, s.unnamed))
		}
		for _, place := range d.Places {
			counts[place]++
		}
	}
	// A checksum over several draws does not tell them apart.
	for _, d := range hidden {
		if own := slices.DeleteFunc(slices.Clone(d.Places), func(place string) bool { return counts[place] > 1 }); len(own) > 0 {
			d.Places = own
		}
	}
}

// probe repeats p with other values for the chosen draws. A chart that inspects
// a value may fail on the altered one, which leaves the question open.
func (c *Chart) probe(p pass, chosen func(Draw) bool) (Output, bool) {
	offered := byKey(p.draws)
	for key, d := range offered {
		if chosen(d) {
			d.Parts = alter(d)
			offered[key] = d
		}
	}
	altered, err := c.run(&dealer{offered: offered, frozen: true})
	return altered.Output, err == nil
}

// alter returns a value of the same form as d's that differs throughout.
func alter(d Draw) []string {
	switch d.Func {
	case now:
		t, _ := time.Parse(time.RFC3339Nano, d.Parts[0])
		return []string{t.AddDate(1, 1, 1).Add(time.Hour + time.Minute + time.Second + time.Second/9).Format(time.RFC3339Nano)}
	case "randInt":
		n, _ := strconv.Atoi(d.Parts[0])
		return []string{strconv.Itoa(n ^ 1)}
	}
	parts := make([]string, len(d.Parts))
	for i, part := range d.Parts {
		parts[i] = strings.Map(func(r rune) rune {
			for _, span := range []string{"az", "AZ", "09"} {
				if first, last := rune(span[0]), rune(span[1]); first <= r && r <= last {
					return first + (r-first+1)%(last-first+1)
				}
			}
			return r
		}, part)
	}
	return parts
}

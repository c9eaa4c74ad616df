package policy

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"mcpproxy/core/base/links"
	"mcpproxy/core/call"
)

// disk is this machine's files as one call to a local server would find them. What it finds can only tighten what
// the text of the arguments decides: it adds matches to a rule that denies, and takes them from one that allows.
type disk struct {
	links.Disk
	home string
	// bases are the server's folders, both as they were given and without links.
	bases, realBases []string
	reach            reach
}

func newDisk(r *call.Request) *disk {
	folders := r.Site.Folders()
	d := &disk{home: folders.Home, reach: reachOf(r)}
	for _, base := range folders.Bases {
		d.realBases = append(d.realBases, d.Follow(base).Real)
	}
	d.bases, d.realBases = distinct(slices.Concat(folders.Bases, d.realBases)), distinct(d.realBases)
	return d
}

func distinct(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// absolute returns what a path may be short for.
func (d *disk) absolute(p string, bases []string) (paths []string) {
	if filepath.IsAbs(p) {
		return []string{p}
	}
	if p == "~" || strings.HasPrefix(p, "~/") {
		return []string{d.home + p[1:]}
	}
	for _, base := range bases {
		paths = append(paths, base+"/"+p)
	}
	return paths
}

// places returns where a value may lead. Text that is not called a path counts as one only if it names something that is there.
func (d *disk) places(v *value, grants bool) []links.Place {
	if v.placed {
		return v.places
	}
	v.placed = true
	tidy, bases := slashed(strings.TrimSpace(v.given)), d.bases
	if grants || !v.isPath {
		bases = d.realBases
	}
	spellings := []string{v.given, tidy}
	if rest, isFileURL := cutFileScheme(tidy); isFileURL {
		spellings = append(spellings, localPaths(decodeURL(rest))...)
		if end := strings.IndexAny(rest, "?#"); end >= 0 {
			spellings = append(spellings, localPaths(decodeURL(rest[:end]))...)
		}
	}
	var paths []string
	for _, spelling := range distinct(spellings) {
		for _, p := range d.absolute(spelling, bases) {
			// The system takes .. after a link from the link's target. Many servers drop it with the name before it.
			paths = append(paths, p, filepath.Clean(p))
		}
	}
	for _, p := range distinct(paths) {
		if place := d.Follow(p); v.isPath || place.Linked || place.Exists && tidy != "" {
			v.places = append(v.places, place)
		}
	}
	return v.places
}

// area is the paths that a pattern stands for: those that fit glob below the folder root, or anywhere if root is empty.
type area struct {
	root, glob string
	exists     bool
}

// spelled writes a path as areas do. Case is ignored but for an allow rule.
func spelled(p string, grants bool) string {
	if p = Compose(filepath.ToSlash(p)); !grants {
		return strings.ToLower(p)
	}
	return p
}

// below returns p as seen from a folder, and whether it is that folder or in it.
func below(folder, p string) (string, bool) {
	if p == folder {
		return "", true
	}
	return strings.CutPrefix(p, strings.TrimSuffix(folder, "/")+"/")
}

func (a area) has(p string) bool {
	if a.root == "" {
		return doublestar.MatchUnvalidated(a.glob, p)
	}
	rest, isBelow := below(a.root, p)
	if rest == "" {
		return isBelow && (a.glob == "" || a.glob == "**")
	}
	return isBelow && doublestar.MatchUnvalidated(a.glob, rest)
}

// areas returns the places that a pattern names. Links in its part before the first wildcard are followed.
func (d *disk) areas(written string, grants bool) (areas []area) {
	glob := slashed(written)
	if rest, isFileURL := cutFileScheme(glob); isFileURL {
		glob = localPaths(rest)[1]
	}
	switch {
	case strings.Contains(glob, "://"):
		return nil
	case !strings.Contains(glob, "/"):
		return []area{{glob: "**/" + spelled(glob, grants)}}
	case strings.HasSuffix(glob, "/") && !grants:
		glob += "**"
	}
	glob = clean(glob)
	bases, floats := d.realBases, strings.HasPrefix(glob, "**/")
	if floats || strings.HasPrefix(glob, "{") {
		areas = append(areas, area{glob: spelled(glob, grants)})
	}
	if floats && grants {
		return areas
	} else if floats {
		// ~/.ssh is often a link to a folder of another name.
		glob, bases = glob[len("**/"):], append(slices.Clone(bases), d.home, cmp.Or(home(), d.home))
	}
	fixed, rest := glob, ""
	if wild := strings.IndexAny(glob, "*?[{"); wild >= 0 {
		end := strings.LastIndex(glob[:wild], "/") + 1
		fixed, rest = glob[:end], glob[end:]
	}
	roots := d.absolute(fixed, bases)
	if own := locate(fixed); strings.HasPrefix(fixed, "~") && filepath.IsAbs(own) {
		// A person means their own home, though the server may have another.
		roots = append(roots, own)
	}
	for _, root := range distinct(roots) {
		place := d.Follow(root)
		if floats && (fixed == "" || !place.Linked) {
			continue
		}
		for _, name := range distinct([]string{filepath.Clean(root), place.Real}) {
			areas = append(areas, area{spelled(name, grants), spelled(rest, grants), place.Exists})
		}
	}
	return areas
}

// longestPath is what Windows takes. A longer text that is not called a path is not looked up.
const longestPath = 32 << 10

// looksUp reports whether a value may be a path that the constraint is about.
func (c *Constraint) looksUp(v value) bool {
	return c.onDisk && (v.isPath || c.hasPaths && v.given != "" && len(v.given) < longestPath)
}

// satisfies reports, for an allow rule, whether no value leads out of the constraint's patterns through a link.
// For any other entry it reports whether some value leads into them, or to a folder above them.
func (d *disk) satisfies(a *argument, c *Constraint) bool {
	var areas []area
	for i := range a.values {
		v := &a.values[i]
		if !c.looksUp(*v) {
			continue
		}
		for _, place := range d.places(v, a.grants) {
			if a.grants && !place.Linked {
				continue
			}
			if areas == nil {
				for _, written := range c.written {
					areas = append(areas, d.areas(written, a.grants)...)
				}
			}
			if a.grants && !slices.ContainsFunc(areas, func(in area) bool { return in.has(spelled(place.Real, true)) }) && !c.fitsText(place.Real) {
				return false
			}
			if !a.grants && slices.ContainsFunc(areas, func(in area) bool { return leadsInto(place, in) || d.isAbove(place, in) }) {
				return true
			}
		}
	}
	return a.grants
}

// fitsText tries the patterns of an allow rule that have no slash, in which * is any characters.
func (c *Constraint) fitsText(p string) bool {
	return slices.ContainsFunc(c.patterns, func(pattern argumentPattern) bool { return !pattern.isPath && matchText(pattern.glob, Compose(p)) })
}

func leadsInto(place links.Place, in area) bool {
	return in.has(spelled(place.Real, false)) || slices.ContainsFunc(place.Via, func(p string) bool { return in.has(spelled(p, false)) })
}

// isAbove reports whether the tool could get at an area from a folder that holds it.
// The name of a single file is no secret, since a list of its folder shows it.
func (d *disk) isAbove(place links.Place, in area) bool {
	if d.reach == reachesTop || d.reach == reachesNames && path.Base(in.glob) != "**" {
		return false
	}
	folder, moves := spelled(place.Real, false), d.reach == reachesFiles
	if _, holdsRoot := below(folder, in.root); in.root != "" && holdsRoot && (moves || in.exists && in.glob == "**") {
		return true
	}
	// What is moved to a folder on the way to the area may land in it.
	for start := path.Dir(in.glob); moves && start != "." && start != "/"; start = path.Dir(start) {
		if path.Base(start) != "**" && doublestar.ValidatePattern(start) && (area{root: in.root, glob: start}).has(folder) {
			return true
		}
	}
	_, inRoot := below(in.root, folder)
	_, holdsRoot := below(folder, in.root)
	if !place.Exists || in.root != "" && !inRoot && !holdsRoot && !moves {
		return false
	}
	return d.MayHold(place.Real, func(p string, isLink bool) bool {
		return in.has(spelled(p, false)) || isLink && moves && leadsInto(d.Follow(p), in)
	})
}

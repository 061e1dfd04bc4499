package ruby

import (
	"slices"

	"github.com/bunraku-project/bunraku/pkg/lang/internal/function"
)

// itemAt counts from the end for a negative index, and gives nil outside the list.
func itemAt(items []object, i int) object {
	if i < 0 {
		i += len(items)
	}
	if i < 0 || i >= len(items) {
		return nil
	}
	return items[i]
}

func (in *interp) concat(items, more []object) []object {
	in.checkLength(len(items) + len(more))
	in.spend(len(more) / elementsPerStep)
	return append(items, more...)
}

func (in *interp) push(a *array, items ...object) *array {
	in.change(&a.state)
	a.items = in.concat(a.items, items)
	return a
}

func (in *interp) copyOf(items []object) *array { return in.array(slices.Clone(items)...) }

func (in *interp) indexOf(items []object, wanted object) int {
	return slices.IndexFunc(items, func(item object) bool { return in.equal(item, wanted) })
}

func (in *interp) selected(items []object, keep func(object) bool) *array {
	kept := in.array()
	for _, item := range items {
		if in.spend(1); keep(item) {
			kept.items = append(kept.items, item)
		}
	}
	return kept
}

// flatten opens arrays to a depth; a negative one has no end.
func (in *interp) flatten(items []object, levels int) (flat []object) {
	var walk func(items []object, depth int)
	walk = func(items []object, depth int) {
		for i, item := range items {
			if a, ok := item.(*array); ok && depth != levels {
				walk(a.items, in.descend(depth))
			} else {
				flat = in.concat(flat, items[i:i+1])
			}
		}
	}
	walk(items, 0)
	return flat
}

// section reads the first n arguments, a range or a start and a count, as a part
// of something of that length. The start may lie past the end, but not before the start.
func (c *call) section(n, length int) (start, count int, ok bool) {
	if r, isSpan := c.arg(0).(span); isSpan && n == 1 {
		return c.bounds(r, length)
	}
	if start, count = c.int(0), 1; n > 1 {
		count = c.int(1)
	}
	if start < 0 {
		start += length
	}
	return start, max(min(count, length-start), 0), start >= 0 && count >= 0
}

func (in *interp) bounds(r span, length int) (start, count int, ok bool) {
	end := length
	if r.from != nil {
		if start = in.toInt(r.from); start < 0 {
			start += length
		}
	}
	if r.to != nil {
		if end = min(in.toInt(r.to), length); end < 0 {
			end += length
		}
		if !r.exclusive {
			end++
		}
	}
	return start, max(min(end, length)-start, 0), start >= 0
}

func (c *call) takesOne() bool { return len(c.args) == 1 && !is[span](c.args[0]) }

func (c *call) arrayMethod(a *array) object {
	items := a.items
	switch c.name {
	case "each", "each_index":
		if !c.hasBlock() {
			return c.enumerator()
		}
		for i := 0; i < len(a.items); i++ {
			if c.name == "each" {
				c.yield(a.items[i])
			} else {
				c.yield(i)
			}
		}
		return a
	case "[]", "slice", "at":
		if c.takesOne() {
			return itemAt(items, c.int(0))
		}
		if start, count, ok := c.section(len(c.args), len(items)); ok && start <= len(items) {
			return c.copyOf(items[start : start+count])
		}
		return nil
	case "fetch":
		otherwise := c.optional(1)
		switch i := c.int(0); {
		case c.hasBlock() && (i < -len(items) || i >= len(items)):
			return c.yield(i)
		case i >= -len(items) && i < len(items):
			return itemAt(items, i)
		case !c.has(1):
			c.raise("IndexError", "an array of %d has no index %d", len(items), i)
		}
		return otherwise
	case "dig":
		return c.dig()
	case "values_at":
		picked := c.array()
		for i := range c.args {
			c.push(picked, itemAt(items, c.int(i)))
		}
		return picked
	case "last":
		if !c.has(0) {
			return itemAt(items, -1)
		}
		return c.copyOf(items[len(items)-min(c.count(0), len(items)):])
	case "length", "size":
		return len(items)
	case "empty?":
		return len(items) == 0
	case "to_a", "to_ary":
		return a
	case "join":
		if c.optional(0) == nil {
			return c.str(c.join(items, ""))
		}
		return c.str(c.join(items, c.text(0)))
	case "index":
		return c.as(a, "find_index")
	case "rindex":
		backwards := c.copyOf(items)
		slices.Reverse(backwards.items)
		if i, found := c.as(backwards, "find_index").(int); found {
			return len(items) - 1 - i
		}
		return nil
	case "assoc":
		return itemAt(c.selected(items, func(item object) bool {
			pair, ok := item.(*array)
			return ok && len(pair.items) > 0 && c.equal(pair.items[0], c.arg(0))
		}).items, 0)
	case "pack":
		return c.pack(items, c.text(0))
	case "shelljoin":
		return c.str(joinWith(c.interp, items, " ", func(item object) string { return shellEscape(c.toS(item)) }))
	}
	if result := c.arrayCopy(items); result != missing {
		return result
	}
	if result := c.arrayMutation(a); result != missing {
		return result
	}
	return c.enumerableMethod(func() []object { return a.items })
}

// arrayCopy holds the methods that make a new array.
func (c *call) arrayCopy(items []object) object {
	switch c.name {
	case "+":
		return c.push(c.copyOf(items), c.items(0)...)
	case "-", "difference", "&", "intersection":
		other, wanted := c.newSet(c.items(0)).members, c.name == "&" || c.name == "intersection"
		if wanted {
			items = c.unique(items, nil).items
		}
		return c.selected(items, func(item object) bool { return c.holds(other, item) == wanted })
	case "intersect?":
		return len(c.as(c.self, "&").(*array).items) > 0
	case "|", "union":
		return c.unique(slices.Concat(items, c.items(0)), nil)
	case "*":
		if is[*str](c.arg(0)) {
			return c.str(c.join(items, c.text(0)))
		}
		c.checkLength(min(c.count(0), function.MaxElements+1) * len(items))
		return c.array(slices.Repeat(items, c.count(0))...)
	case "flatten":
		return c.array(c.flatten(items, c.intOr(0, -1))...)
	case "reverse":
		reversed := c.copyOf(items)
		slices.Reverse(reversed.items)
		return reversed
	case "rotate":
		n := max(len(items), 1)
		n = (c.intOr(0, 1)%n + n) % n
		return c.array(slices.Concat(items[n:], items[:n])...)
	case "transpose":
		var columns []object
		for i, item := range items {
			row := need[*array](c.interp, item).items
			if i == 0 {
				columns = mapped(row, func(object) object { return c.array() })
			} else if len(row) != len(columns) {
				c.raise("IndexError", "the rows to transpose differ in length")
			}
			for j, cell := range row {
				c.push(columns[j].(*array), cell)
			}
		}
		return c.array(columns...)
	case "product":
		rows := mapped(items, func(item object) object { return c.array(item) })
		for i := range c.args {
			var longer []object
			for _, row := range rows {
				longer = c.concat(longer, mapped(c.items(i), func(item object) object { return c.push(c.copyOf(row.(*array).items), item) }))
			}
			rows = longer
		}
		c.rest(0)
		return c.array(rows...)
	}
	return missing
}

func (c *call) arrayMutation(a *array) object {
	items := a.items
	switch c.name {
	case "<<":
		return c.push(a, c.arg(0))
	case "push", "append":
		return c.push(a, c.rest(0)...)
	case "concat":
		for i := range c.args {
			c.push(a, c.items(i)...)
		}
		return a
	case "unshift", "prepend":
		return c.splice(a, 0, 0, c.rest(0))
	case "insert":
		i := c.int(0)
		if i < 0 {
			i += len(items) + 1
		}
		return c.splice(a, i, 0, c.rest(1))
	case "pop":
		taken := c.as(a, "last")
		c.setItems(a, items[:len(items)-min(c.intOr(0, 1), len(items))])
		return taken
	case "shift":
		taken := c.as(a, "first")
		c.setItems(a, items[min(c.intOr(0, 1), len(items)):])
		return taken
	case "[]=":
		return c.setElement(a)
	case "delete":
		i := c.indexOf(items, c.arg(0))
		if i < 0 {
			return nil
		}
		c.setItems(a, c.selected(items, func(item object) bool { return !c.equal(item, c.arg(0)) }).items)
		return items[i]
	case "delete_at", "slice!":
		taken := c.as(a, "slice")
		if start, count, ok := c.section(len(c.args), len(items)); ok && count > 0 {
			c.splice(a, start, count, nil)
		}
		return taken
	case "clear":
		return c.setItems(a, nil)
	case "replace":
		return c.setItems(a, c.copyOf(c.items(0)).items)
	case "fill":
		filled := c.copyOf(items).items
		for i := range filled {
			if c.hasBlock() {
				filled[i] = c.yield(i)
			} else {
				filled[i] = c.arg(0)
			}
		}
		return c.setItems(a, filled)
	case "flatten!":
		if flat := c.as(a, "flatten").(*array); slices.ContainsFunc(items, is[*array]) && c.intOr(0, -1) != 0 || a.frozen {
			return c.setItems(a, flat.items)
		}
		return nil
	case "delete_if", "keep_if", "reject!", "select!", "filter!", "compact!", "uniq!", "map!", "collect!", "sort!", "sort_by!", "reverse!", "rotate!":
		name, nilIfSame := copyingName(c.name)
		changed, ok := c.as(a, name).(*array)
		switch {
		case !ok:
			return c.enumerator()
		case nilIfSame && len(changed.items) == len(items) && !a.frozen:
			return nil
		}
		return c.setItems(a, changed.items)
	}
	return missing
}

func (c *call) setElement(a *array) object {
	c.arg(1)
	n := min(len(c.args)-1, 2)
	v := c.arg(n)
	start, count, ok := c.section(n, len(a.items))
	single := n == 1 && !is[span](c.args[0])
	switch replacement, several := v.(*array); {
	case !ok:
		c.raise("IndexError", "this index lies before the start of the array")
	case single && count == 1:
		c.change(&a.state)
		a.items[start] = v
	case single && start == len(a.items):
		c.push(a, v)
	case several && !single:
		c.splice(a, start, count, replacement.items)
	default:
		c.splice(a, start, count, []object{v})
	}
	return v
}

// splice replaces a part, and fills any gap before it with nil.
func (in *interp) splice(a *array, start, count int, replacement []object) *array {
	if start < 0 {
		in.raise("IndexError", "this index lies before the start of the array")
	}
	in.checkLength(start)
	kept := min(start, len(a.items))
	items := slices.Concat(a.items[:kept], make([]object, start-kept), replacement, a.items[kept+count:])
	in.spend(len(items) / smallHash)
	return in.setItems(a, items)
}

package syntax

import "reflect"

// Walk calls visit for each node below a block, in the order of their fields.
// It goes by reflection, which suits a survey and not a compile.
func Walk(block Block, visit func(Node)) { walk(reflect.ValueOf(block), visit) }

func walk(v reflect.Value, visit func(Node)) {
	switch v.Kind() {
	case reflect.Interface:
		if v.Type() == reflect.TypeFor[Node]() && !v.IsNil() {
			visit(v.Interface().(Node))
			walk(v.Elem(), visit)
		}
	case reflect.Pointer:
		walk(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), visit)
		}
	case reflect.Struct:
		// Only the structs of the tree are entered, and not the values or positions that they hold.
		isOfTree := v.Type().PkgPath() == reflect.TypeFor[Program]().PkgPath()
		if !isOfTree || v.Type() == reflect.TypeFor[At]() {
			return
		}
		for i := range v.NumField() {
			if v.Type().Field(i).IsExported() {
				walk(v.Field(i), visit)
			}
		}
	}
}

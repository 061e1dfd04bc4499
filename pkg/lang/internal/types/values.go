package types

// Every type is also a value: its own type is Type, its text is its expression,
// and two types are the same hash key when their exact expressions agree.

func (basicType) TypeName() string { return typeOf }
func (t basicType) String() string { return format(t, plain) }
func (t basicType) Key() string    { return format(t, exact) }

func (*booleanType) TypeName() string { return typeOf }
func (t *booleanType) String() string { return format(t, plain) }
func (t *booleanType) Key() string    { return format(t, exact) }

func (*integerType) TypeName() string { return typeOf }
func (t *integerType) String() string { return format(t, plain) }
func (t *integerType) Key() string    { return format(t, exact) }

func (*floatType) TypeName() string { return typeOf }
func (t *floatType) String() string { return format(t, plain) }
func (t *floatType) Key() string    { return format(t, exact) }

func (*stringType) TypeName() string { return typeOf }
func (t *stringType) String() string { return format(t, plain) }
func (t *stringType) Key() string    { return format(t, exact) }

func (*enumType) TypeName() string { return typeOf }
func (t *enumType) String() string { return format(t, plain) }
func (t *enumType) Key() string    { return format(t, exact) }

func (*patternType) TypeName() string { return typeOf }
func (t *patternType) String() string { return format(t, plain) }
func (t *patternType) Key() string    { return format(t, exact) }

func (*regexpType) TypeName() string { return typeOf }
func (t *regexpType) String() string { return format(t, plain) }
func (t *regexpType) Key() string    { return format(t, exact) }

func (*timeType) TypeName() string { return typeOf }
func (t *timeType) String() string { return format(t, plain) }
func (t *timeType) Key() string    { return format(t, exact) }

func (*semVerType) TypeName() string { return typeOf }
func (t *semVerType) String() string { return format(t, plain) }
func (t *semVerType) Key() string    { return format(t, exact) }

func (*uriType) TypeName() string { return typeOf }
func (t *uriType) String() string { return format(t, plain) }
func (t *uriType) Key() string    { return format(t, exact) }

func (*runtimeType) TypeName() string { return typeOf }
func (t *runtimeType) String() string { return format(t, plain) }
func (t *runtimeType) Key() string    { return format(t, exact) }

func (*collectionType) TypeName() string { return typeOf }
func (t *collectionType) String() string { return format(t, plain) }
func (t *collectionType) Key() string    { return format(t, exact) }

func (*arrayType) TypeName() string { return typeOf }
func (t *arrayType) String() string { return format(t, plain) }
func (t *arrayType) Key() string    { return format(t, exact) }

func (*tupleType) TypeName() string { return typeOf }
func (t *tupleType) String() string { return format(t, plain) }
func (t *tupleType) Key() string    { return format(t, exact) }

func (*hashType) TypeName() string { return typeOf }
func (t *hashType) String() string { return format(t, plain) }
func (t *hashType) Key() string    { return format(t, exact) }

func (*structType) TypeName() string { return typeOf }
func (t *structType) String() string { return format(t, plain) }
func (t *structType) Key() string    { return format(t, exact) }

func (*variantType) TypeName() string { return typeOf }
func (t *variantType) String() string { return format(t, plain) }
func (t *variantType) Key() string    { return format(t, exact) }

func (*wrapperType) TypeName() string { return typeOf }
func (t *wrapperType) String() string { return format(t, plain) }
func (t *wrapperType) Key() string    { return format(t, exact) }

func (*callableType) TypeName() string { return typeOf }
func (t *callableType) String() string { return format(t, plain) }
func (t *callableType) Key() string    { return format(t, exact) }

func (*initType) TypeName() string { return typeOf }
func (t *initType) String() string { return format(t, plain) }
func (t *initType) Key() string    { return format(t, exact) }

func (*objectType) TypeName() string { return typeOf }
func (t *objectType) String() string { return format(t, plain) }
func (t *objectType) Key() string    { return format(t, exact) }

func (*extensionType) TypeName() string { return typeOf }
func (t *extensionType) String() string { return format(t, plain) }
func (t *extensionType) Key() string    { return format(t, exact) }

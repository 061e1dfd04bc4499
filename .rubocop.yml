AllCops:
  # This is the oldest Ruby that a worker runs in.
  TargetRubyVersion: 2.7
  NewCops: enable
  SuggestExtensions: false
  Exclude:
    # This fixture stands for a module, and holds all the syntax that the parser reads.
    - internal/ruby/digest/testdata/*
    # These files are older than this check.
    - cli/internal/migrate/compile.rb
    - internal/ruby/worker/ruby/{providers,reports,wire,worker}.rb
    - pkg/value/rubyregexp/testdata/record.rb
    - internal/ruby/{rubytext,rubyyaml}/testdata/record.rb
    # These stand for users' code, or are other people's.
    - '**/{modules,node_modules}/**/*'

# Nearly all lines of the Go code are within this length.
Layout/LineLength:
  Max: 140

# Puppet and Facter chose these names, and plugins call them.
Naming/PredicateName:
  AllowedMethods: [has_variable?, has_weight, is_a?, is_classscope?, is_nodescope?, is_topscope?]

# A class of the API has as many methods as plugins call on Puppet's.
Metrics/ClassLength:
  Max: 150

# Puppet's ParseError takes four optional arguments, and a call of a function takes six from the host.
Metrics/ParameterLists:
  Max: 6
  MaxOptionalParameters: 4

# Splitting a short method only to lower one of these three scores would add calls, which are slow in the interpreter.
Metrics/AbcSize:
  Max: 21
Metrics/CyclomaticComplexity:
  Max: 9
Metrics/PerceivedComplexity:
  Max: 9

package rspec

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/bunraku-project/bunraku/pkg/lang"
	"github.com/bunraku-project/bunraku/pkg/value"
)

// request is one request from the suite. Its operation is one of these:
//
//   - compile compiles the Code for the Node, and replies with the catalog.
//   - open does the same, and then takes has_function, call and catalog in that compile, until close.
//   - result gives the Value of the suite's block, after a reply with yield. It has Raised if the block raised.
type request struct {
	Operation   string             `json:"operation"`
	Environment environmentOptions `json:"environment"`
	Code        string             `json:"code"`
	Node        string             `json:"node"`
	// Inputs holds facts, parameters, trusted, server_facts and settings; or arguments; or value.
	Inputs   *value.Hash `json:"inputs"`
	Function string      `json:"function"`
	// BlockArity has the least and the most arguments of the call's block, if it has one. The most is -1 for any number.
	BlockArity []int `json:"block_arity"`
	Raised     bool  `json:"raised"`
}

// Server answers the requests of one suite.
type Server struct {
	environments *environments
	requests     *json.Decoder
	replies      io.Writer
	// logs holds the messages that the code has logged since the last reply.
	logs value.Array
}

// Serve answers requests until there are no more. The options give the types and the functions that all environments have.
func Serve(ctx context.Context, options lang.Options, requests io.Reader, replies io.Writer) error {
	s := &Server{environments: newEnvironments(options), requests: json.NewDecoder(requests), replies: replies}
	defer s.environments.close()
	for {
		r, err := s.receive()
		if err == nil {
			err = s.answer(ctx, r)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

func (s *Server) receive() (request, error) {
	var r request
	if err := s.requests.Decode(&r); err != nil {
		return r, err
	}
	return r, decodeInputs(r.Inputs)
}

// reply sends one field, or the failure in its place.
func (s *Server) reply(field string, v value.Value, failure error) error {
	reply := value.NewHash(2).Put("logs", s.logs)
	s.logs = nil
	if failure != nil {
		reply.Put("error", describeError(failure))
	} else {
		reply.Put(field, v)
	}
	line := append(value.AppendJSON(nil, reply), '\n')
	_, err := s.replies.Write(line)
	return err
}

func (s *Server) answer(ctx context.Context, r request) error {
	switch r.Operation {
	case "compile":
		var compiled value.Value
		err := s.environments.use(r.Environment, s.trial(r), func(env *lang.Environment, trial lang.Trial) error {
			c, exports, err := env.Try(ctx, trial)
			if err == nil {
				compiled = encodeCatalog(c, exports)
			}
			return err
		})
		return s.reply("catalog", compiled, err)
	case "open":
		return s.open(ctx, r)
	}
	return fmt.Errorf("the request %q is not one that starts a compile", r.Operation)
}

func (s *Server) trial(r request) lang.Trial {
	input := func(name string) *value.Hash {
		v, _ := r.Inputs.Lookup(name)
		hash, _ := v.(*value.Hash)
		return hash
	}
	node := lang.Node{
		Name:        r.Node,
		Facts:       input("facts"),
		Parameters:  input("parameters"),
		Trusted:     input("trusted"),
		ServerFacts: input("server_facts"),
	}
	node.Log = func(m lang.Message) { s.logs = append(s.logs, value.Strings(m.Level, m.Text)) }
	return lang.Trial{Node: node, Code: r.Code, Settings: input("settings")}
}

// open compiles, and then answers the requests about functions in that compile.
func (s *Server) open(ctx context.Context, r request) error {
	opened := false
	err := s.environments.use(r.Environment, s.trial(r), func(env *lang.Environment, trial lang.Trial) error {
		return env.TryFunctions(ctx, trial, func(top lang.TopScope) error {
			opened = true
			return s.answerInScope(top)
		})
	})
	if opened {
		return err
	}
	return s.reply("value", nil, err)
}

// answerInScope confirms that the compile is open, and answers requests about it until the suite closes it.
func (s *Server) answerInScope(top lang.TopScope) error {
	err := s.reply("value", value.Undef{}, nil)
	for err == nil {
		var r request
		if r, err = s.receive(); err != nil {
			break
		}
		switch r.Operation {
		case "has_function":
			err = s.reply("value", value.Boolean(top.HasFunction(r.Function)), nil)
		case "call":
			err = s.call(top, r)
		case "catalog":
			err = s.reply("catalog", encodeCatalog(top.Catalog(), nil), nil)
		case "close":
			return s.reply("value", value.Undef{}, nil)
		default:
			err = fmt.Errorf("the request %q is not one about functions", r.Operation)
		}
	}
	return err
}

func (s *Server) call(top lang.TopScope, r request) error {
	var lambda lang.Lambda
	if len(r.BlockArity) == 2 {
		lambda = block{server: s, least: r.BlockArity[0], most: r.BlockArity[1]}
	}
	given, _ := r.Inputs.Lookup("arguments")
	arguments, _ := given.(value.Array)
	result, err := top.Call(r.Function, arguments, lambda)
	if err != nil {
		return s.reply("value", nil, err)
	}
	return s.reply("value", encodeValue(result), nil)
}

// block is a Ruby block of the suite, which stands for a lambda.
type block struct {
	server      *Server
	least, most int
}

// Arity implements [lang.Lambda].
func (b block) Arity() (least, most int) {
	if b.most < 0 {
		return b.least, math.MaxInt
	}
	return b.least, b.most
}

// Call implements [lang.Lambda].
func (b block) Call(args ...value.Value) (value.Value, error) {
	if err := b.server.reply("yield", encodeValue(value.Array(args)), nil); err != nil {
		return nil, err
	}
	r, err := b.server.receive()
	if err != nil {
		return nil, err
	}
	if r.Raised {
		// The suite has kept its exception, and raises it in place of this error.
		return nil, errors.New("the block of the test has raised an exception")
	}
	result, _ := r.Inputs.Lookup("value")
	return result, nil
}

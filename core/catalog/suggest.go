package catalog

import (
	"slices"
	"strings"

	"mcpproxy/core/base/rawjson"
	"mcpproxy/core/base/texts"
	"mcpproxy/core/call"
)

// verbs gives the risk that a word in a tool's name points to. Words for running code, steering a browser or
// changing what exists are destructive: MCP calls a tool so unless it only adds.
var verbs = func() map[string]call.Risk {
	all := map[string]call.Risk{}
	for risk, words := range map[call.Risk]string{
		call.Read: `get list read search find show describe view lookup look count inspect retrieve fetch browse
			calculate compute compare diff explain preview whoami`,
		call.Write: `create add insert append new make mkdir post send reply comment fork clone copy duplicate register invite`,
		call.Destructive: `delete del remove rm drop destroy purge erase wipe clear clean cleanup prune truncate reset revert restore rollback
			discard unlink uninstall kill terminate stop shutdown restart cancel revoke ban dismiss close archive trash overwrite
			replace write edit update upsert patch put set modify change rename move merge rebase push apply deploy migrate
			run exec execute eval evaluate click press transfer pay buy sell swap refund`,
	} {
		for word := range strings.FieldsSeq(words) {
			all[word] = risk
		}
	}
	return all
}()

// effects are other words for doing something. They rule a read out, and say nothing more.
var effects = strings.Fields(`save store upload download export import install start launch open submit publish generate mark
	toggle enable disable sync commit checkout acquire lock consume pop claim login logout manage mutate mutation perform trigger and or`)

// openEnded are arguments through which a caller can make a tool do anything, or write a file.
var openEnded = strings.Fields(`sql statement command cmd script code method action operation output destination save`)

// SuggestedRisk guesses the risk of an unrated tool from its name, description and arguments. It is empty when in doubt.
// All three are the server's own words, so only a person may act on the guess.
func (t *Tool) SuggestedRisk() call.Risk {
	if !t.IsUnrated() || t.Status != call.ToolApproved {
		return ""
	}
	name, described := texts.Words(t.Name), texts.Words(rawjson.GetString(t.Description))
	risk := leadingRisk(name)
	if risk == "" {
		risk = leadingRisk(described[:min(len(described), 1)])
	}
	isDestructive := func(word string) bool { return riskOfVerb(word) == call.Destructive }
	switch {
	case risk == call.Destructive:
		return risk
	case risk == "" || slices.ContainsFunc(described, isDestructive) || t.isOpenEnded():
		return ""
	// Any other such word may be a noun, as in get_workflow_run, or a second verb, as in find_replace.
	case slices.ContainsFunc(name, isDestructive):
		return ""
	case risk == call.Read && (slices.ContainsFunc(name, hasEffect) || describesEffect(described) || rawjson.Get(t.Annotations, "readOnlyHint") != nil):
		return ""
	}
	return risk
}

// leadingRisk returns the risk of the first verb among some words.
func leadingRisk(words []string) call.Risk {
	for _, word := range words {
		if risk := riskOfVerb(word); risk != "" {
			return risk
		}
	}
	return ""
}

// riskOfVerb also knows the third person, as in "Deletes a file".
func riskOfVerb(word string) call.Risk {
	for _, ending := range []string{"", "s", "es"} {
		if risk := verbs[strings.TrimSuffix(word, ending)]; risk != "" {
			return risk
		}
	}
	return ""
}

func hasEffect(word string) bool {
	return riskOfVerb(word) == call.Write || slices.Contains(effects, strings.TrimSuffix(word, "s"))
}

func describesEffect(words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return word != "and" && word != "or" && hasEffect(word) })
}

func (t *Tool) isOpenEnded() bool {
	return slices.ContainsFunc(rawjson.Others(rawjson.Get(t.InputSchema, "properties")), func(argument rawjson.Member) bool {
		words := texts.Words(argument.Name)
		return len(words) > 0 && slices.Contains(openEnded, words[0])
	})
}

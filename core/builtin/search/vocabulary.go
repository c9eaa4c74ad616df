package search

import (
	"strings"
	"sync"
)

var stopWords = func() map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(`a about an and any are as at be been but by can could did do does for from had has have
		how i if in into is it its me my of on or our please s should so some such t than that the their them then there these they
		this those to us was we were what whatever when where which who will with would you your`) {
		set[word] = true
	}
	return set
}()

// interchangeable holds, a line each, words that programming interfaces use for one another.
const interchangeable = `get fetch retrieve read obtain load
	show display view list
	list enumerate browse
	search find lookup query locate
	create make add new generate
	write save store
	update edit modify change replace
	delete remove erase drop
	move rename
	copy duplicate clone
	run execute invoke
	start launch begin
	stop cancel kill terminate
	send post publish
	convert transform
	calculate compute
	check verify validate
	compare diff difference
	directory folder dir
	file document doc
	image picture photo
	chart graph plot diagram
	url link website webpage
	repository repo
	database db
	information info detail metadata
	configuration config settings
	current now
	multiple several many batch
	issue ticket bug
	email mail`

// synonyms maps a term to the terms that may stand for it.
var synonyms = sync.OnceValue(func() map[string][]string {
	related := map[string][]string{}
	for line := range strings.Lines(interchangeable) {
		for word := range strings.FieldsSeq(line) {
			for other := range strings.FieldsSeq(line) {
				if other != word {
					related[term(word)] = append(related[term(word)], term(other))
				}
			}
		}
	}
	return related
})

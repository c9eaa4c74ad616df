// This file keeps ./... out of the built site and its npm packages.
module site

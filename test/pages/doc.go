// Package pages tests the plan's page and the status page in a browser.
package pages

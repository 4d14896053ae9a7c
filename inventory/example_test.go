package inventory_test

import (
	"fmt"

	"berth.dev/berth/inventory"
)

// A record usually comes from [inventory.Store.Get].
func ExampleRecord_LastPassed() {
	record := inventory.Record{Name: "shop", Revisions: []inventory.Revision{
		{Number: 1, Outcome: inventory.Ready},
		{Number: 2, Outcome: inventory.Failed},
		{Number: 3, Outcome: inventory.Failed},
	}}
	fmt.Println(inventory.SecretName(record.Name), "last passed in revision", record.LastPassed(record.Latest().Number).Number)
	// Output: berth.shop last passed in revision 1
}

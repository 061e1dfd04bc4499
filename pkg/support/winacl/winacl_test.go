package winacl

import (
	"strings"
	"testing"
)

const ann, bob, staff SID = "ann", "bob", "staff"

func inherited(owner, group SID) Descriptor {
	return Descriptor{Owner: owner, Group: group, DACL: []ACE{
		{SID: System, Mask: FullControl, Flags: Inherited}, {SID: Administrators, Mask: FullControl, Flags: Inherited}, {SID: Users, Mask: FileRead, Flags: Inherited},
	}}
}

func TestApply(t *testing.T) {
	short := strings.NewReplacer(string(System), "SY", string(Administrators), "BA", string(Users), "BU", string(Everyone), "WD", string(CreatorOwner), "CO", string(CreatorGroup), "CG")
	for _, c := range []struct {
		wanted    Wanted
		current   Descriptor
		directory bool
		want      string
	}{
		{Wanted{ann, staff, 0o640}, inherited(bob, bob), false, "O:annG:staffD:P(A;;0x1f019f;;;ann)(A;;0x120089;;;staff)(A;;0x120080;;;WD)(A;;0x1f01ff;;;SY)"},
		{Wanted{ann, ann, 0o470}, inherited(bob, bob), false, "O:annG:annD:P(A;;0x1f01ff;;;ann)(A;;0x120080;;;WD)(A;;0x1f01ff;;;SY)"},
		{Wanted{"", "", 0o444}, inherited(Administrators, System), false, "O:BAG:SYD:P(A;;0x1f0189;;;BA)(A;;0x1f01ff;;;SY)(A;;0x120089;;;WD)"},
		{Wanted{System, staff, 0o400}, inherited(bob, bob), false, "O:SYG:staffD:P(A;;0x1f0189;;;SY)(A;;0x120080;;;staff)(A;;0x120080;;;WD)"},
		{Wanted{ann, "", NoMode}, inherited(Administrators, staff), false, "O:annG:staffD:P(A;;0x1f01ff;;;SY)(A;;0x1f01ff;;;BA)(A;;0x1f01ff;;;ann)(A;;0x120089;;;BU)"},
		{Wanted{ann, staff, 0o1775}, inherited(bob, bob), true, "O:annG:staffD:P(A;;0x1f01ff;;;ann)(A;;0x1f01bf;;;staff)(A;;0x1200a9;;;WD)(A;;0x4;;;S-1-0-0)(A;OICI;0x1f01ff;;;SY)" +
			"(A;CIIO;0x1f01ff;;;CO)(A;CIIO;0x1f01bf;;;CG)(A;OIIO;0x1301df;;;CO)(A;OIIO;0x13019f;;;CG)"},
	} {
		if got := short.Replace(c.wanted.Apply(c.current, c.directory).SDDL()); got != c.want {
			t.Errorf("%+v gives\n%s, want\n%s", c.wanted, got, c.want)
		}
	}
}

func TestEveryModeConverges(t *testing.T) {
	accounts := []SID{"", ann, System, Everyone}
	for mode := NoMode; mode < 0o2000; mode++ {
		for i := range 2 * len(accounts) * len(accounts) {
			wanted, directory := Wanted{accounts[i%4], accounts[i/4%4], mode}, i >= 16
			before := inherited(Administrators, System)
			once := wanted.Apply(before, directory)
			if twice := wanted.Apply(once, directory); once.SameAccess(before) || twice.SDDL() != once.SDDL() {
				t.Fatalf("%+v gives %s, and then %s", wanted, once.SDDL(), twice.SDDL())
			}
		}
		if got := (Wanted{ann, staff, mode}).Apply(Descriptor{}, false).Mode(); mode != NoMode && got != mode {
			t.Fatalf("%04o reads back as %04o", mode, got)
		}
	}
}

func TestAnExtraEntryIsADifference(t *testing.T) {
	right := Wanted{ann, staff, 0o600}.Apply(Descriptor{}, false)
	for ace, same := range map[ACE]bool{{SID: Nobody}: true, {SID: bob, Mask: FileRead}: false, {SID: ann, Mask: FileRead, Deny: true}: false} {
		other := right
		other.DACL = append([]ACE{ace}, right.DACL...)
		if other.SameAccess(right) != same {
			t.Errorf("with %+v, want the same access to be %v", ace, same)
		}
	}
}

func TestTrust(t *testing.T) {
	trust, open := Trust(System), inherited(Administrators, System)
	open.DACL = append(open.DACL, ACE{SID: Users, Mask: WriteData | AppendData})
	for name, c := range map[string]struct {
		Descriptor
		guards, hides bool
	}{
		"private":           {trust.Private(true, true), true, true},
		"readable":          {inherited(Administrators, System), true, false},
		"open to additions": {open, false, false},
		"made by a user":    {Descriptor{Owner: bob, DACL: trust.Private(true, true).DACL}, false, false},
	} {
		if guards, hides := trust.Guards(c.Descriptor), trust.Hides(c.Descriptor); guards != c.guards || hides != c.hides {
			t.Errorf("%s: guarded is %v, and hidden %v", name, guards, hides)
		}
	}
}

func TestANewGroupDoesNotGetTheRightsOfSystem(t *testing.T) {
	made := Descriptor{Owner: Administrators, Group: System, DACL: inherited(Administrators, System).DACL[:1]}
	made.DACL[0].SID = System
	got := Wanted{Group: Users, Mode: NoMode}.Apply(made, false)
	if got.Group != Users || len(got.DACL) != 1 || got.DACL[0].SID != System {
		t.Errorf("got %+v", got)
	}
}

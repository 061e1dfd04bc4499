// Package originals lists the Ruby sources that native types stand in for, by their digests.
//
// To add a release, read how its files differ from those of the nearest release listed here, and give the native type a quirk for each
// difference in behaviour. Then add the digest that "go run ./tools/moduledigest MODULE" prints. A label that starts with "after" is for
// the module's main branch, as it was some time after that release.
package originals

import "github.com/bunraku-project/bunraku/pkg/resource"

// The quirks of older sources of puppetlabs-concat.
const (
	// OneTag makes a file gather only the fragments whose tag equals its own, even if its tag is a list.
	OneTag resource.Quirks = 1 << iota
	// EmptyContentIsUnmanaged leaves a file's content as it is when the fragments add up to nothing.
	EmptyContentIsUnmanaged
	// BlankLineCountsAsEnded makes ensure_newline skip a fragment with a blank line anywhere in it.
	BlankLineCountsAsEnded
	// NestedListsConflict treats two lists under one key as values that differ, and does not unite them.
	NestedListsConflict
	// LineFeedOnWindows makes ensure_newline add a bare line feed on Windows too.
	LineFeedOnWindows
)

// The quirks of older sources of puppetlabs-inifile.
const (
	// OneValue gives a key one value: the first of a list that is declared, and the last that the file has.
	OneValue resource.Quirks = 1 << iota
	// EmptiedSectionGoes removes a section's header with the last line below it.
	EmptiedSectionGoes
	// BlankSectionGoes also removes a section in which only blank lines are left.
	BlankSectionGoes
	// NoPrefixInSectionName treats a line as a header only if the name has none of the characters of the prefix.
	NoPrefixInSectionName
	// EmptiedSettingStays keeps a key when its last subsetting goes.
	EmptiedSettingStays
)

// Each set of quirks is named after the first release that has it.
const (
	concat63 = OneTag
	concat62 = concat63 | EmptyContentIsUnmanaged
	concat61 = concat62 | BlankLineCountsAsEnded
	concat52 = concat61 | NestedListsConflict
	concat42 = concat61 | LineFeedOnWindows

	inifile63 = OneValue
	inifile61 = inifile53 | BlankSectionGoes
	inifile53 = inifile63 | EmptiedSectionGoes
	inifile43 = inifile53 | NoPrefixInSectionName
	inifile25 = inifile43 | EmptiedSettingStays
)

// Concat is the source of concat_file and concat_fragment.
var Concat = &resource.Original{
	Files: []string{
		"puppet/type/concat_file.rb", "puppet/type/concat_fragment.rb",
		"puppet/provider/concat_file", "puppet/provider/concat_fragment",
	},
	Sources: []resource.Source{
		{Digest: "3eedd5ea8cbaa11e1f3d468939a2085b", Releases: "4.2.1", Quirks: concat42},
		{Digest: "1ad30e74e183ce9bb119d79e9e869488", Releases: "5.0.0 to 5.1.0", Quirks: concat42},
		{Digest: "4adaeecf5aaecd310bfc574a5a7b1107", Releases: "5.2.0 to 6.0.0", Quirks: concat52},
		{Digest: "db5eae43e1083b536a6ff20ebedb1656", Releases: "6.1.0", Quirks: concat61},
		{Digest: "242dbcd39831405b81a9cd9c63a7fcfc", Releases: "6.2.0", Quirks: concat62},
		{Digest: "38f24ed05470acd343126b1771e8f79c", Releases: "6.3.0 to 6.4.0", Quirks: concat63},
		{Digest: "4c8c1b7f84a5b7d252c0def6a0c3ec30", Releases: "7.0.0 to 7.0.1", Quirks: concat63},
		{Digest: "6feda9183d0e785ef35c90ba66f577eb", Releases: "7.0.2 to 7.3.1, and 7.3.3", Quirks: concat63},
		{Digest: "4e052120b5645d9c5af2cb886a88804d", Releases: "7.3.2", Quirks: concat63},
		{Digest: "603af0b6b034e4335793b4439573aa9b", Releases: "7.4.0", Quirks: concat63},
		{Digest: "461499d9051586536991b079a05fb263", Releases: "8.0.0", Quirks: concat63},
		{Digest: "72b68a7941f748cecff41d3e08bb3031", Releases: "8.0.1 to 9.0.0", Quirks: concat63},
		{Digest: "eb19cf0fe7ad80dc4cd9a438026a6c72", Releases: "9.0.1", Quirks: concat63},
		{Digest: "7b8cf1044cb3c3127554a0f2de71840b", Releases: "9.0.2 to 9.1.0", Quirks: concat63},
		{Digest: "bfb1b7da8d0bfc42d61e4885978c44e8", Releases: "10.0.0 to 10.0.1"},
	},
}

// Inifile is the source of ini_setting and ini_subsetting.
var Inifile = &resource.Original{
	Files: []string{
		"puppet/type/ini_setting.rb", "puppet/type/ini_subsetting.rb",
		"puppet/provider/ini_setting", "puppet/provider/ini_subsetting",
		"puppet/util/ini_file.rb", "puppet/util/ini_file", "puppet/util/external_iterator.rb", "puppet/util/setting_value.rb",
	},
	Sources: []resource.Source{
		{Digest: "cf06696d3fc7a326e2d7e88236ab4960", Releases: "2.5.0", Quirks: inifile25},
		{Digest: "2f2636e9058fb30117ae2accc8f8f1c4", Releases: "3.0.0", Quirks: inifile25},
		{Digest: "9fce39a47f34af3943f4e5c23a8838b4", Releases: "3.1.0 to 4.2.0", Quirks: inifile25},
		{Digest: "924f3f80cb6b65f9178fd5e5a814e208", Releases: "4.3.0 to 4.3.1", Quirks: inifile43},
		{Digest: "c99dfaeb329b9ea0eac91e3fa6228894", Releases: "4.4.0", Quirks: inifile43},
		{Digest: "77a0b121fef9e1975c5c3b1e5f2a61be", Releases: "5.0.0 to 5.0.1", Quirks: inifile43},
		{Digest: "b2364714609c7106e68f1fdceba881ac", Releases: "5.1.0 to 5.2.0", Quirks: inifile43},
		{Digest: "fb1a5d36ca11f2c0cda1264f9aad607a", Releases: "5.3.0", Quirks: inifile53},
		{Digest: "c10b24b3b54b925e23002239fc88c906", Releases: "5.4.0 to 5.4.1", Quirks: inifile53},
		{Digest: "80c1893b3192927469036c249ea4f328", Releases: "6.0.0 to 6.1.0", Quirks: inifile53},
		{Digest: "7652d1da6e30b270a0dbe1480970e17f", Releases: "6.1.1 to 6.2.0", Quirks: inifile61},
		{Digest: "9505227061725d9e714e673405ea3c81", Releases: "6.3.0 to 6.3.1", Quirks: inifile63},
		{Digest: "8e96b105c9b2abd03175193d309b5c9f", Releases: "after 6.3.1"},
	},
}

// FileLine is the source of stdlib's file_line.
var FileLine = &resource.Original{
	Files: []string{"puppet/type/file_line.rb", "puppet/provider/file_line"},
	Sources: []resource.Source{
		{Digest: "c5c24793326346751e934b8a2fd1a7df", Releases: "4.25.0 to 6.0.0"},
		{Digest: "7014e5cae192111e881764727c9282ca", Releases: "6.1.0 to 6.6.0"},
		{Digest: "4f46ce5bd050a0bcc97a772a517a37d9", Releases: "7.0.0 to 8.2.0"},
		{Digest: "d036f6df88ad93695dbff9e5e5a33623", Releases: "8.3.0 to 8.6.0"},
		{Digest: "617e9c1409f4e42eafaaec2c2f23d3a5", Releases: "9.0.0 to 9.7.0"},
	},
}

// Anchor is the source of stdlib's anchor.
var Anchor = &resource.Original{
	Files: []string{"puppet/type/anchor.rb", "puppet/provider/anchor"},
	Sources: []resource.Source{
		{Digest: "d814cd17597380d33745f0fd223fc12a", Releases: "4.25.0 to 9.7.0"},
	},
}

// Registry is the source of registry_key and registry_value.
var Registry = &resource.Original{
	Files: []string{
		"puppet/type/registry_key.rb", "puppet/type/registry_value.rb",
		"puppet/provider/registry_key", "puppet/provider/registry_value",
		"puppet_x/puppetlabs/registry.rb", "puppet_x/puppetlabs/registry",
	},
	Sources: []resource.Source{
		{Digest: "c25479a519404edc3a46e37157e5970a", Releases: "2.0.2 to 2.1.0"},
		{Digest: "34ec13d7cecf9b5964c876251826104f", Releases: "3.0.0 to 3.1.0"},
		{Digest: "e91687e24b3af85c0c0640fa4fe54350", Releases: "3.1.1 to 4.0.0"},
		{Digest: "ac3157de9fa1d9bb51e2f3db1b6ddd50", Releases: "4.0.1 to 4.1.2"},
		{Digest: "55a1260a721b7b9ccdc2326704770299", Releases: "5.0.0"},
		{Digest: "177fc292589f6e682cc5194f32eca3bf", Releases: "5.0.1 to 5.0.2"},
		{Digest: "a8daef311da2b5639fd282b56a044e37", Releases: "5.0.3"},
	},
}

// ACL is the source of acl.
var ACL = &resource.Original{
	Files: []string{"puppet/type/acl.rb", "puppet/type/acl", "puppet/provider/acl"},
	Sources: []resource.Source{
		{Digest: "56adb0474bf42adf75f2b4cfb1c59fc5", Releases: "2.1.0"},
		{Digest: "ae9a51bc526e54130c36a9350f358e34", Releases: "3.0.0 to 3.1.0"},
		{Digest: "56f2d10cbdcad8c879927e6fefb02689", Releases: "3.1.1 to 3.2.0"},
		{Digest: "bb1f1288c25ead319390078dc01a5bc8", Releases: "3.2.1"},
		{Digest: "eee4113f57478204e1b0cd644b92f182", Releases: "4.0.0 to 4.1.0"},
		{Digest: "f70ac9cd859a4cf4f071b0e1dfba5716", Releases: "4.1.1 to 4.1.2"},
		{Digest: "4220b9b4d7a9ba3981a4f8b3996441c4", Releases: "5.0.0"},
		{Digest: "b71203bdcd8a227fb643d892b4d84bb4", Releases: "5.0.1 to 5.0.2"},
		{Digest: "ca14a963a861acd8f3279eb717b8d8eb", Releases: "5.0.3"},
	},
}

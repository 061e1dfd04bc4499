// A stand-in for PowerShell, which prints its command line and its script, or with --hang never ends.
#include <stdio.h>
#include <string.h>
#include <windows.h>

int main(int argc, char **argv) {
	if (strcmp(argv[1], "--hang") == 0) Sleep(INFINITE);
	puts(GetCommandLineA());
	FILE *script = fopen(argv[argc - 1], "r");
	if (!script || getc(script) != 0xef || getc(script) != 0xbb || getc(script) != 0xbf) return 1;
	for (int c; (c = getc(script)) != EOF;) putchar(c);
	return 0;
}

// A stand-in for Ruby, which answers the question that the fact "ruby" asks. Its own path stands for the site folder.
#include <stdio.h>

int main(int argc, char **argv) {
	printf("x64-mingw-ucrt\n%s\n3.2.5\n", argv[0]);
	return 0;
}

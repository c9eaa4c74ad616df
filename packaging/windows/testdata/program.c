// Stands in for both programs in the installer's test. It logs how it was run, and as the
// tray or the stdio bridge it keeps running, and so keeps its file in use, until it is told to end.
#include <stdio.h>
#include <string.h>
#include <windows.h>

int main(int argc, char **argv) {
	const char *argument = argc > 1 ? argv[1] : "";
	HANDLE quit = CreateEventA(NULL, FALSE, FALSE, "mcpproxy-test-quit");
	FILE *log = fopen("C:\\runs.log", "ab");
	fprintf(log, "%s %s\n", VERSION, argument);
	fclose(log);
	if (strcmp(argument, "--background") == 0) {
		WaitForSingleObject(quit, INFINITE);
	} else if (strcmp(argument, "--quit") == 0) {
		SetEvent(quit);
	} else if (strcmp(argument, "stdio") == 0) {
		Sleep(INFINITE);
	}
	return 0;
}

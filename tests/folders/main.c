/* Linked with the whole of one folder's library, and only what that declares. */
int main(void)
{
    return 0;
}
